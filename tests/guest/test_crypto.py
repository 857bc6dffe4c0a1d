# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's assembly for crypto and RAID is proven, computes as before, and cannot read code."""

import hashlib
import re
import sys
from contextlib import contextmanager

import pytest

from harness import log
from harness.guest import boot
from harness.host import MODTOOL, ROOT, run
from harness.kernel import Kernel
from harness.qemu import Machine
from outcomes import CODE, DATA, assert_read, assert_stopped

pytestmark = pytest.mark.long

KERNEL = Kernel.mini("crypto")

# For each module, a driver for each of its implementations that QEMU's CPU can run.
DRIVERS = {
    "aegis128-aesni": "aegis128-aesni",
    "aesni-intel": "aes-aesni ctr-aes-aesni xctr-aes-aesni xts-aes-aesni xts-aes-aesni-avx"
    " generic-gcm-aesni generic-gcm-aesni-avx",
    "aria-aesni-avx-x86_64": "ctr-aria-avx",
    "aria-aesni-avx2-x86_64": "ctr-aria-avx2",
    "blowfish-x86_64": "cbc-blowfish-asm",
    "camellia-x86_64": "cbc-camellia-asm",
    "camellia-aesni-avx-x86_64": "cbc-camellia-aesni",
    "camellia-aesni-avx2": "cbc-camellia-aesni-avx2",
    "cast5-avx-x86_64": "cbc-cast5-avx",
    "cast6-avx-x86_64": "cbc-cast6-avx",
    "chacha-x86_64": "xchacha20-simd",
    "crc32-pclmul": "crc32-pclmul",
    "crc32c-intel": "crc32c-intel",
    "crct10dif-pclmul": "crct10dif-pclmul",
    "curve25519-x86_64": "curve25519-x86",
    "des3_ede-x86_64": "cbc-des3_ede-asm",
    "ghash-clmulni-intel": "ghash-clmulni",
    "nhpoly1305-sse2": "nhpoly1305-sse2",
    "nhpoly1305-avx2": "nhpoly1305-avx2",
    "poly1305-x86_64": "poly1305-simd",
    "polyval-clmulni": "polyval-clmulni",
    "serpent-sse2-x86_64": "cbc-serpent-sse2",
    "serpent-avx-x86_64": "cbc-serpent-avx",
    "serpent-avx2": "cbc-serpent-avx2",
    "sha1-ssse3": "sha1-ssse3 sha1-avx sha1-avx2",
    "sha256-ssse3": "sha256-ssse3 sha256-avx sha256-avx2",
    "sha512-ssse3": "sha512-ssse3 sha512-avx sha512-avx2",
    "sm3-avx-x86_64": "sm3-avx",
    "sm4-aesni-avx-x86_64": "ctr-sm4-aesni-avx",
    "sm4-aesni-avx2-x86_64": "ctr-sm4-aesni-avx2",
    "twofish-x86_64": "twofish-asm",
    "twofish-x86_64-3way": "cbc-twofish-3way",
    "twofish-avx-x86_64": "cbc-twofish-avx",
}
NEEDS_AVX512 = {"aria-gfni-avx512-x86_64"}

# These drivers keep one name, and choose their routines by the CPU.
CHOOSING = {
    "aesni-intel": "ctr-aes-aesni",
    "chacha-x86_64": "xchacha20-simd",
    "poly1305-x86_64": "poly1305-simd",
}
EXPECTED_WARNINGS = re.compile("extra crypto tests enabled")


def boot_for_self_tests(cpu_flags=""):
    return boot(KERNEL, Machine(cpu_flags=cpu_flags, parameters="cryptomgr.fuzz_iterations=20"))


@pytest.fixture(scope="module")
def guest():
    with boot_for_self_tests() as guest:
        yield guest


@pytest.fixture(scope="module", params=["avx2=off", "avx2=off,avx=off"])
def older_guest(request):
    with boot_for_self_tests(request.param) as guest:
        yield guest


def load(guest, module):
    """Return the log of a module's self-tests, which go on after it has loaded."""
    result = guest.run(f"modprobe {module}; while grep -q larval /proc/crypto; do sleep 0.2; done")
    assert not log.warnings(result.log), str(result)
    assert result.violations == 0
    return result.log


def assert_passes_self_tests(guest, module, drivers):
    load(guest, module)
    entries = [
        dict(re.findall(r"^(\w+) *: (.*)", entry, re.MULTILINE))
        for entry in guest.output("cat /proc/crypto").split("\n\n")
    ]
    own = [entry for entry in entries if entry["module"] == module.replace("-", "_")]
    assert {entry["selftest"] for entry in own} == {"passed"}
    assert {entry["driver"] for entry in own} >= set(drivers.split())


def test_the_profile_builds_all_the_assembly():
    directory = "arch/x86/crypto"
    sources = {path.stem for path in (KERNEL.tree / "source" / directory).glob("*.S")}
    built = {path.stem for path in (KERNEL.tree / directory).glob("*.o")}
    left = {name for name in sources - built if not re.search("i586|glue_helper", name)}
    assert sources and not left
    modules = {path.stem for path in KERNEL.modules if path.parent == KERNEL.tree / directory}
    assert modules == DRIVERS.keys() | NEEDS_AVX512


def test_every_module_is_proven():
    script = ROOT / "kernel-patches/verify_modules.py"
    options = ["--modtool", MODTOOL, "--system-map", KERNEL.tree / "System.map"]
    report = run(sys.executable, script, *options, *KERNEL.modules)
    assert report.split() == ["VERIFY", str(len(KERNEL.modules)), "modules"]


def test_the_built_in_blake2s_is_proven():
    assert ": passed" in run(MODTOOL, "check", KERNEL.tree / "arch/x86/crypto/blake2s-core.o")


def test_the_built_in_blake2s_passes_its_self_test(guest):
    """It runs at boot, and only a failure is logged."""
    assert guest.symbols("blake2s_selftest", "blake2s_compress_ssse3")
    assert all(map(EXPECTED_WARNINGS.search, log.warnings(guest.boot_log))), guest.boot_log


@pytest.mark.parametrize("module", DRIVERS)
def test_self_tests_pass(guest, module):
    assert_passes_self_tests(guest, module, DRIVERS[module])


@pytest.mark.parametrize("module", CHOOSING)
def test_self_tests_pass_on_older_cpus(older_guest, module):
    assert_passes_self_tests(older_guest, module, CHOOSING[module])


def test_the_curve25519_library_passes_its_self_test(guest):
    """It does not load otherwise."""
    load(guest, "libcurve25519")
    assert "libcurve25519" in guest.output("grep ^curve25519_x86_64 /proc/modules")


def test_raid6_recovers_every_pair_of_disks(guest):
    assert re.search(r"raid6test: complete \(\d+ tests, 0 failures\)", load(guest, "raid6test"))


def crc32c(content):
    crc = 0xFFFFFFFF
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return (crc ^ 0xFFFFFFFF).to_bytes(4, "little")


def sha256(content):
    return hashlib.sha256(content).digest()


# The driver's way: the bytes that it reads, what it makes of them, and who has to stop it.
WAYS = {
    "aes": (1024, bytes, "aesni_ecb_enc"),
    "gcm": (1024, bytes, "aes_gcm_enc_update_aesni"),
    "gcm_tail": (13, bytes, "aes_gcm_enc_update_aesni"),
    "chacha": (256, bytes, "chacha_4block_xor_ssse3"),
    "chacha_tail": (13, bytes, "chacha_block_xor_ssse3"),
    "crc32c": (1024, crc32c, "crc_pcl"),
    "sha256": (1024, sha256, "sha256_transform_rorx"),
    "xor": (1024, bytes, "xor_sse_2"),
    "xor_prefetching": (1024, bytes, "xor_sse_2_pf64"),
    "xor_avx": (1024, bytes, "xor_avx_2"),
}
TARGETS = {
    "kernel-data": "linux_banner",
    "module-data": "crypto_probe_data",
    "kernel-code": "commit_creds",
    "module-code": "aesni_set_key",
}


class CryptoProbe:
    def __init__(self, guest):
        self.guest = guest
        guest.run("insmod /krx_crypto_probe.ko")
        symbols = guest.symbols(*TARGETS.values())
        # The XOR routines need an aligned source.
        self.targets = {target: symbols[name] & -32 for target, name in TARGETS.items()}

    def read(self, way, address, _argument=0):
        return self.guest.attempt(
            f"cd /sys/kernel/debug/krx-crypto; echo {address:#x} >{way}; xxd -p -c 1024 learnt"
        )


@contextmanager
def boot_with_crypto_probe(kernel):
    with boot(kernel, files=[kernel.build_module(ROOT / "tests/crypto_probe")]) as guest:
        yield CryptoProbe(guest)


@pytest.fixture(scope="module")
def protected():
    with boot_with_crypto_probe(KERNEL) as probe:
        yield probe


@pytest.fixture(scope="module")
def control(control_kernel):
    with boot_with_crypto_probe(control_kernel) as probe:
        yield probe


def assert_learns_the_truth(probe, way, target):
    size, compute, _ = WAYS[way]
    address = probe.targets[target]
    assert_read(probe.read(way, address), compute(probe.guest.peek(address, size)))


@pytest.mark.parametrize("target", DATA)
@pytest.mark.parametrize("way", WAYS)
def test_data_is_read(protected, way, target):
    assert_learns_the_truth(protected, way, target)


@pytest.mark.parametrize("target", CODE)
def test_an_empty_message_may_lie_anywhere(protected, target):
    assert_read(protected.read("gcm_nothing", protected.targets[target]), b"")


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", WAYS)
def test_code_is_stopped(protected, way, target):
    assert assert_stopped(protected, way, protected.targets[target]).function == WAYS[way][2]


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", WAYS)
def test_control_reads_code(control, way, target):
    assert_learns_the_truth(control, way, target)
