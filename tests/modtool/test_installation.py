# SPDX-License-Identifier: GPL-2.0-only
"""What `make install` leaves for a package."""

import re
import shutil

import pytest

from harness.host import ROOT, run, tool
from installation import install

SERVICES = sorted(path.name for path in (ROOT / "systemd").glob("*.service"))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return install(tmp_path_factory.mktemp("destdir"))


def test_every_command_and_flag_is_in_the_manual(installed, modtool):
    pending = [[]]
    while pending:
        words = pending.pop()
        usage = modtool(*words, "-h").stdout
        page = installed / f"usr/share/man/man8/{'-'.join(['krx-modtool', *words])}.8"
        text = page.read_text().replace("\\-", "-")
        assert all(flag in text for flag in re.findall(r"--[a-z]+", usage))
        pending += [[*words, name] for name in re.findall(r"^  ([a-z]+) ", usage, re.MULTILINE)]


def test_every_page_that_is_referred_to_exists(installed):
    files = [*installed.glob("usr/share/man/*/*"), *installed.glob("usr/lib/systemd/*/*.*")]
    text = "".join(path.read_text() for path in files if path.is_file()).replace("\\-", "-")
    references = set(re.findall(r"(krx-[a-z-]+) ?\((\d)\)", text))
    assert ("krx-modtool-policy-lock", "8") in references
    for name, section in references:
        assert (installed / f"usr/share/man/man{section}/{name}.{section}").exists()


def test_bash_completes_the_public_commands(installed):
    script = installed / "usr/share/bash-completion/completions/krx-modtool"

    def complete(*words):
        line = f"COMP_WORDS=(krx-modtool {' '.join(words)}); COMP_CWORD={len(words)}"
        call = f"$(complete -p krx-modtool | grep -o '_krx[^ ]*') krx-modtool {words[-1]}"
        return run("bash", "-c", f'. {script}; {line}; {call}; echo "${{COMPREPLY[@]}}"').split()

    assert complete("au") == ["audit"]
    assert complete("audit", "--me") == ["--metrics"]
    assert complete("ker") == []


def test_the_preset_enables_the_units(installed, tmp_path):
    root = shutil.copytree(installed, tmp_path / "root")
    (root / "usr/lib/systemd/system-preset/99-fedora.preset").write_text("disable *\n")
    run(tool("systemctl", "systemd"), f"--root={root}", "preset-all")
    assert {
        str(path.relative_to(root / "etc/systemd/system"))
        for path in root.glob("etc/systemd/system/*/*")
    } == {
        "sysinit.target.wants/krx-policy.service",
        "paths.target.wants/krx-refresh.path",
        "timers.target.wants/krx-audit.timer",
    }


@pytest.mark.long
@pytest.mark.parametrize("service", SERVICES)
def test_systemd_rates_the_sandbox_two_or_better(installed, tmp_path, service):
    def exposure(root):
        # It wants /run/systemd, which a container lacks and a user cannot make.
        own_run = ["unshare", "-rm", "sh", "-ec", 'mount -t tmpfs run /run; exec "$@"', "sh"]
        command = [tool("systemd-analyze", "systemd"), "security", "--offline=true"]
        report = run(*own_run, *command, f"--root={root}", service)
        return float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1])

    assert exposure(installed) <= 2
    bare = shutil.copytree(installed, tmp_path / "root")
    shutil.rmtree(bare / f"usr/lib/systemd/system/{service}.d")
    assert exposure(bare) > 2
