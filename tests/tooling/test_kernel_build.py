# SPDX-License-Identifier: GPL-2.0-only
"""What stands between the kernel's build and a wrong package."""

import re
import shutil
import subprocess

import pytest

from harness.host import MODTOOL, PLUGIN, ROOT, HarnessError, run

GATE = ROOT / "tests/gate"


def test_ccache_never_reuses_an_included_binary(tmp_path):
    (tmp_path / "Makefile").write_text(
        f"include {ROOT}/kernel-patches/ccache.mk\n"
        f"export CCACHE_DIR := {tmp_path}/cache\n"
        "all:\n\tcommand -v gcc; gcc -Wp,-MMD,certificate.d -c certificate.S -o certificate.o\n"
    )
    (tmp_path / "certificate.S").write_text('.incbin "key"\n')
    # ccache stores nothing that was written in this very second.
    run("touch", "--date=yesterday", tmp_path / "certificate.S")
    for key in [b"first key", b"other key"]:
        (tmp_path / "key").write_bytes(key)
        assert "ccache/gcc" in run("make", "-s", f"BUILD={tmp_path}", cwd=tmp_path)
        assert key in (tmp_path / "certificate.o").read_bytes()


def test_ccache_never_reuses_the_order_of_another_seed(tmp_path):
    run("install", "-D", PLUGIN, tmp_path / "scripts/gcc-plugins/krx.so")
    (tmp_path / "Makefile").write_text(
        "objtree := .\nCONFIG_KRX_CHECK_LEVEL := 4\nCONFIG_KRX_ENTROPY := 30\n"
        f"include {ROOT}/kernel-patches/ccache.mk\n"
        f"include {ROOT}/kernel-patches/files/scripts/Makefile.krx\n"
        f"export CCACHE_DIR := {tmp_path}/cache\n"
        "all:\n\tgcc $(KBUILD_CFLAGS) -O2 -fno-pie -mcmodel=kernel -mno-red-zone -c calls.c\n"
        "\tobjcopy -O binary -j .text calls.o code; ccache --print-stats\n"
    )
    (tmp_path / "calls.c").write_text("int f(int); int g(int x) { return f(f(x) + 1) + f(2); }\n")
    run("touch", "--date=yesterday", tmp_path / "calls.c")

    def build(seed):
        (tmp_path / ".krx.seed").write_text(32 * seed)
        statistics = run("make", "-s", f"BUILD={tmp_path}", cwd=tmp_path)
        hits = re.findall(r"\b(?:direct|preprocessed)_cache_hit\t(\d+)", statistics)
        return (tmp_path / "code").read_bytes(), sum(map(int, hits))

    first, other, first_again = map(build, "aba")
    assert other[0] != first[0]
    assert first_again == (first[0], 1)


def verify_modules(kernel, *modules):
    script = ROOT / "kernel-patches/verify_modules.py"
    command = [script, "--modtool", MODTOOL, "--system-map", kernel.tree / "System.map", *modules]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_kernels_own_modules_may_be_signed(protected_kernel):
    done = verify_modules(protected_kernel, *protected_kernel.modules)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("name", "plugin", "cause"),
    [("sample", False, "failed: run"), ("mistyped", True, "import-is-code: 'kfree'")],
)
def test_module_that_the_gate_would_refuse_is_not_signed(protected_kernel, name, plugin, cause):
    module = protected_kernel.build_module(GATE / name, plugin=plugin)
    done = verify_modules(protected_kernel, protected_kernel.modules[0], module)
    assert done.returncode == 1
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("argument", "advice"),
    [
        ("KCFLAGS=-fplugin-arg-krx-checks=off", "remove .-fplugin-arg-krx-checks. from the driver"),
        ("CC=gcc -fplugin=/absent.so", "build with the kernel's own compiler"),
    ],
)
def test_mismatch_stops_a_drivers_build(protected_kernel, tmp_path, argument, advice):
    source = shutil.copytree(GATE / "sample", tmp_path / "sample")
    with pytest.raises(HarnessError, match=advice):
        run("make", "-C", protected_kernel.tree, f"M={source}", argument)
    assert not list(source.glob("*.ko"))


def test_unprotected_kernel_is_not_packaged():
    with pytest.raises(HarnessError, match="without kR\\^X under its name"):
        run("make", "-C", ROOT / "kernel-patches", "PACKAGED=1", "PROFILE=off", "release")


def test_debian_control_follows_its_templates():
    control = (ROOT / "debian/control").read_text()
    linux = re.search(r"linux-source-6.12 \(>= ([\d.]+)\)", control)[1]
    gcc = re.search(r"gcc-(\d+)-plugin-dev", control)[1]
    assert run(ROOT / "debian/gencontrol", linux, gcc) == control


def test_debian_and_cargo_agree_on_the_version():
    version = run(MODTOOL, "--version").split()[1]
    assert (ROOT / "debian/changelog").read_text().startswith(f"krx ({version})")


def test_plugin_is_built_anew_for_another_compiler(tmp_path):
    run("install", "-D", "/dev/null", tmp_path / "include/gcc-plugin.h")
    compiler = tmp_path / "gcc"

    def build(version):
        compiler.write_text(
            "#!/bin/sh\n"
            f"case $1 in --version) exec echo {version} ;; -print*) exec echo {tmp_path} ;; esac\n"
            f'while [ "$1" != -o ]; do shift; done; echo {version} >"$2"\n'
        )
        compiler.chmod(0o755)
        tools = [f"CC={compiler}", f"CXX={compiler}"]
        return run("make", "--no-silent", "-C", ROOT / "plugin", f"O={tmp_path}", *tools)

    assert "-shared" in build(12)
    assert "-shared" not in build(12)
    build(16)
    assert {path.read_text() for path in tmp_path.glob("*.*o")} == {"16\n"}


def test_packages_are_built_with_the_distributions_compiler(tmp_path):
    run("install", "/bin/true", tmp_path / "gcc")
    show = "INSTALL_DEPS=command -v gcc; exit 1; :"
    for target, compiler in [("plugin", tmp_path / "gcc"), ("debs", "/usr/bin/gcc")]:
        with pytest.raises(HarnessError, match=f"(?m)^{compiler}$"):
            run("env", f"PATH={tmp_path}:/usr/bin", "make", "-C", ROOT, target, show)
