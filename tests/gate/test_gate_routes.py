# SPDX-License-Identifier: GPL-2.0-only
"""Every way to load a module meets the gate, and the gate judges the right bytes."""

import errno
import re

import pytest

from gate_control import load, replace_helper, set_policy, sha256, verdict
from harness import log

ROUTES = {
    "insmod": "insmod /lib/modules/*/krx_sample_00.ko",
    "modprobe": "modprobe krx_sample_00",
    "init_module": "call init_module /lib/modules/*/krx_sample_00.ko",
    "finit_module": "call finit_module /lib/modules/*/krx_sample_00.ko",
    "automatic": "mount -t krxsample none /tmp",
}
REFUSAL = re.compile(
    r"krx: module krx_sample_00 refused: unchecked-read: \w+\+0x[0-9a-f]+.*; "
    r"run 'krx-modtool explain krx_sample_00'"
)


def load_by(guest, route, name):
    guest.run(f"cp /{name}.ko /lib/modules/$(uname -r)/krx_sample_00.ko; depmod")
    return guest.attempt(ROUTES[route])


@pytest.mark.parametrize("route", ROUTES)
def test_sound_module_loads(guest, files, route):
    load_by(guest, route, "sound")
    assert verdict(guest) == ("verified", sha256(files["sound.ko"]))


@pytest.mark.parametrize("route", ROUTES)
def test_broken_module_is_refused(guest, route):
    before = int(guest.output("cat /sys/kernel/krx/refusals"))
    result = load_by(guest, route, "broken")
    assert verdict(guest) is None
    assert REFUSAL.search(result.log), result
    refusals = int(guest.output("cat /sys/kernel/krx/refusals")) - before
    assert refusals == len(REFUSAL.findall(result.log))


@pytest.mark.parametrize("route", ROUTES)
def test_control_broken_module_loads_with_the_gate_off(guest, files, route):
    set_policy(guest, "off")
    load_by(guest, route, "broken")
    assert verdict(guest) == ("unchecked", sha256(files["broken.ko"]))


@pytest.mark.parametrize("scheme", ["off", "decoy"])
def test_module_of_another_scheme_is_refused(guest, scheme):
    result = load(guest, f"scheme-{scheme}")
    assert result.status == errno.EPERM
    (detail,) = re.findall(r"refused: wrong-return-scheme: (.*)", result.log)
    assert all(word in detail for word in (scheme, "xor", "rebuild"))


def test_with_the_gate_off_only_a_scheme_that_cannot_be_unwound_is_refused(guest):
    set_policy(guest, "off")
    result = load(guest, "scheme-decoy")
    assert result.status == errno.ENOEXEC
    assert "rebuild the module against this kernel's headers" in result.log
    assert load(guest, "scheme-off").status == 0


@pytest.mark.parametrize(("given", "swapped_in"), [("sound", "broken"), ("broken", "sound")])
def test_swapping_the_file_gains_nothing(guest, files, given, swapped_in):
    guest.run(f"cp /{given}.ko /swapped.ko")
    replace_helper(guest, f"cat /{swapped_in}.ko >/swapped.ko; exec /bin/real-helper $1")
    load(guest, "swapped")
    guest.run(f"cmp /swapped.ko /{swapped_in}.ko")
    expected = ("verified", sha256(files["sound.ko"])) if given == "sound" else None
    assert verdict(guest) == expected


def test_fifty_loads_at_once(guest):
    statuses = guest.output("""
        set +e
        for file in /copy*.ko; do (call finit_module $file; echo $file $?) & done
        wait
    """)
    expected = [f"/copy{n:02}.ko {0 if n % 2 else errno.EPERM}" for n in range(1, 51)]
    assert sorted(statuses.splitlines()) == expected
    loaded = guest.output("grep -o '^krx_sample_..' /proc/modules").split()
    assert sorted(loaded) == [f"krx_sample_{n:02}" for n in range(1, 51, 2)]


def test_build_key_needs_no_helper(guest, files):
    guest.run("rm /usr/sbin/krx-modtool")
    assert load(guest, "broken-build-key").status == 0
    assert verdict(guest) == ("signed", sha256(files["broken.ko"]))


def test_another_trusted_key_does_not_skip_the_verifier(guest):
    keyring = guest.output("grep .secondary_trusted_keys /proc/keys").split()[0]
    guest.run(f"call add_key /bin/owner.der {keyring}")
    assert load(guest, "broken-owner-key").status == errno.EPERM

    # The loader did trust the signature: an unsigned module carries the taint E.
    set_policy(guest, "audit")
    assert load(guest, "broken-owner-key").status == 0
    assert "E" not in guest.output("cat /sys/module/krx_sample_00/taint")


def test_import_taken_for_data_must_not_be_code(guest):
    result = load(guest, "mistyped")
    assert result.status == errno.EPERM
    assert "module krx_mistyped refused: import-is-code: kfree;" in result.log


def test_import_taken_for_data_leaks_code_once_admitted(start):
    with start(backend="sfi") as guest:
        set_policy(guest, "audit")
        code = guest.peek(guest.symbols("kfree")["kfree"], 4)
        assert f"kfree starts with {code[::-1].hex()}" in load(guest, "mistyped").log
        assert verdict(guest, "krx_mistyped")[0] == "audited"


def test_protection_key_stops_an_admitted_read(start):
    with start(backend="pks") as guest:
        set_policy(guest, "audit")
        said = load(guest, "mistyped").log
        assert [violation.module for violation in log.violations(said)] == ["krx_mistyped"]
        assert "kfree starts with" not in said


def test_module_name_stays_text_in_the_log(guest):
    result = load(guest, "marked-up")
    assert "run 'krx-modtool explain a??2J????b??c'" in result.log
    assert "\x1b" not in result.log
