# SPDX-License-Identifier: GPL-2.0-only
"""Moving the series to a newer kernel: on a few lines of text, and on the whole source."""

import difflib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.host import BUILD, MODTOOL, PLUGIN, ROOT, run

TARBALL = Path("/usr/src/linux-source-6.12.tar.xz")
LIST_SERIES = ROOT / "kernel-patches/list-series.sh"
TEXT = "".join(f"line {number}\n" for number in range(1, 41))


def attempt(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def write_patch(path, file, *numbers):
    edited = TEXT
    for number in numbers:
        edited = edited.replace(f"line {number}\n", f"checked line {number}\n")
    lines = [text.splitlines(keepends=True) for text in (TEXT, edited)]
    hunks = "".join(difflib.unified_diff(*lines, f"a/{file}", f"b/{file}"))
    path.write_text(f"Subject: Check {file}\n---\ndiff --git a/{file} b/{file}\n{hunks}")


@pytest.fixture
def refresh(tmp_path):
    source, patches = tmp_path / "source", tmp_path / "patches"
    source.mkdir()
    patches.mkdir()
    (source / "Makefile").write_text("SUBLEVEL = 100\n")
    write_patch(patches / "first.patch", "a.c", 10, 30)
    write_patch(patches / "second.patch", "b.c", 20)
    (patches / "series").write_text("# A comment\nfirst.patch\nsecond.patch\n")

    def refresh(**files):
        for name, text in files.items():
            (source / f"{name}.c").write_text(text)
        done = attempt(ROOT / "kernel-patches/refresh-series.sh", source, patches)
        assert {path.stem: path.read_text() for path in source.glob("*.c")} == files
        assert len(list(source.iterdir())) == len(files) + 1
        for name in run(LIST_SERIES, source, patches).split():
            run("patch", "-d", source, "-p1", "--force", "--fuzz=0", "-i", patches / name)
        return done.returncode, done.stdout.splitlines()

    return refresh


def test_patch_that_only_moves_is_left_alone(refresh, tmp_path):
    before = (tmp_path / "patches/first.patch").read_text()
    assert refresh(a="a new line\n" + TEXT, b=TEXT) == (0, [])
    assert (tmp_path / "patches/first.patch").read_text() == before


def test_changed_context_is_refreshed(refresh, tmp_path):
    report = ["  REFRESH  first.patch: its context has changed"]
    assert refresh(a=TEXT.replace("line 7\n", "seven\n"), b=TEXT) == (0, report)
    assert (tmp_path / "patches/first.patch").read_text().startswith("Subject: Check a.c\n")
    assert (tmp_path / "source/a.c").read_text().count("checked") == 2


def test_every_conflict_is_named_and_the_rest_applies(refresh, tmp_path):
    assert refresh(a=TEXT.replace("line 30", "thirty"), b=TEXT.replace("line 20", "twenty")) == (
        1,
        [
            "  CONFLICT first.patch: hunk #2 near a.c:27",
            "  CONFLICT second.patch: hunk #1 near b.c:17",
        ],
    )
    assert "checked line 10" in (tmp_path / "source/a.c").read_text()


def test_file_that_is_gone_is_a_conflict(refresh, tmp_path):
    assert refresh(b=TEXT) == (1, ["  CONFLICT first.patch: a.c is gone"])
    assert "checked line 20" in (tmp_path / "source/b.c").read_text()


@pytest.mark.parametrize(("first", "applies"), [(99, True), (100, True), (101, False)])
def test_patch_waits_for_its_version(refresh, tmp_path, first, applies):
    series = f"first.patch # from 6.12.{first}\nsecond.patch\n"
    (tmp_path / "patches/series").write_text(series)
    assert refresh(a=TEXT, b=TEXT) == (0, [])
    assert ("checked" in (tmp_path / "source/a.c").read_text()) == applies
    assert "checked" in (tmp_path / "source/b.c").read_text()
    assert (tmp_path / "patches/series").read_text() == series


@pytest.mark.parametrize(
    ("first", "report"), [(100, ["  CONFLICT first.patch: a.c is gone"]), (101, [])]
)
def test_only_a_patch_that_is_due_conflicts(refresh, tmp_path, first, report):
    (tmp_path / "patches/series").write_text(f"first.patch # from 6.12.{first}\nsecond.patch\n")
    assert refresh(b=TEXT) == (len(report), report)


@pytest.mark.parametrize("condition", ["# from 6.13.1", "# from 6.12.", "# from 6.12.1x", "7"])
def test_other_condition_is_refused(tmp_path, condition):
    (tmp_path / "Makefile").write_text("SUBLEVEL = 100\n")
    (tmp_path / "series").write_text(f"first.patch {condition}\n")
    done = attempt(LIST_SERIES, tmp_path, tmp_path)
    assert done.returncode == 2
    assert "after first.patch, write '# from 6.12.N' or nothing" in done.stdout


def test_last_line_needs_no_newline(tmp_path):
    (tmp_path / "series").write_text("first.patch\n\nsecond.patch")
    assert run(LIST_SERIES, tmp_path, tmp_path) == "first.patch\nsecond.patch\n"


@pytest.mark.parametrize(("patchlevel", "sublevel"), [(12, 1), (13, 999)])
def test_older_or_other_kernel_is_refused(tmp_path, patchlevel, sublevel):
    (tmp_path / "linux").mkdir()
    version = f"VERSION = 6\nPATCHLEVEL = {patchlevel}\nSUBLEVEL = {sublevel}\n"
    (tmp_path / "linux/Makefile").write_text(version)
    run("tar", "-cf", "linux.tar", "linux", cwd=tmp_path)
    done = update(ROOT, tmp_path / "build", tmp_path / "linux.tar")
    assert done.returncode != 0
    assert f"holds Linux 6.{patchlevel}.{sublevel}: set KERNEL_TARBALL" in done.stdout
    assert not (tmp_path / "build").exists()


def update(checkout, build, tarball):
    """With a profile and the tests' seed, so that ccache has the objects."""
    settings = {"BUILD": build, "KERNEL_TARBALL": tarball, "PLUGIN": PLUGIN, "MODTOOL": MODTOOL}
    settings |= {"PROFILE": "level4", "SEED": os.environ.get("SEED", BUILD / "kernel.seed")}
    arguments = [f"{name}={value}" for name, value in settings.items()]
    return attempt("make", "-C", checkout / "kernel-patches", *arguments, "update")


class NextRelease:
    """A copy of the project, and the distribution's source to edit."""

    def __init__(self, directory):
        self.directory = directory
        self.checkout = directory / "checkout"
        for part in ["kernel-patches", "debian"]:
            shutil.copytree(ROOT / part, self.checkout / part, symlinks=True)
        run("git", "init", cwd=self.checkout)
        run("git", "add", ".", cwd=self.checkout)
        run("tar", "-xf", TARBALL, cwd=directory)
        self.version = run(ROOT / "kernel-patches/source-version.sh", TARBALL).strip()
        self.image = directory / "build/kernel/mini-level4/arch/x86/boot/bzImage"

    def edit(self, file, old, new):
        path = self.directory / "linux-source-6.12" / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    def update(self):
        run("tar", "-cf", "linux.tar", "linux-source-6.12", cwd=self.directory)
        return update(self.checkout, self.directory / "build", self.directory / "linux.tar")

    def changed_files(self):
        return run("git", "diff", "--name-only", cwd=self.checkout).split()


@pytest.fixture
def release(tmp_path):
    yield NextRelease(tmp_path)
    shutil.rmtree(tmp_path)


PATCH = "x86-krx-keep-hibernation-and-kexec-working.patch"


@pytest.mark.long
def test_new_read_and_conflict_are_both_named(release):
    end = "EXPORT_SYMBOL(__sw_hweight32)\n"
    read = "SYM_FUNC_START(new_read)\n\tmovq (%rdi), %rax\n\tRET\nSYM_FUNC_END(new_read)\n"
    release.edit("arch/x86/lib/hweight.S", end, end + read)
    release.edit("arch/x86/power/hibernate.c", "__memcpy((void *)reloc", "memcpy((void *)reloc")
    done = release.update()
    assert done.returncode != 0
    assert f"CONFLICT {PATCH}: hunk #2 near arch/x86/power/hibernate.c" in done.stdout
    assert "new_read+0x4: unchecked-read" in done.stdout, done.stdout
    assert (release.changed_files(), release.image.exists()) == ([], False)


@pytest.mark.long
def test_series_moves(release):
    release.edit("Makefile", f"SUBLEVEL = {release.version.split('.')[2]}", "SUBLEVEL = 254")
    release.edit("mm/Makefile", "obj-$(CONFIG_MMU_NOTIFIER) +=", "obj-$(CONFIG_MMU_NOTIFIER)\t+=")
    done = release.update()
    assert done.returncode == 0, done.stdout
    assert release.changed_files() == ["debian/control", f"kernel-patches/patches/{PATCH}"]
    assert "linux-image-6.12.254+krx1" in (release.checkout / "debian/control").read_text()
    assert release.image.exists()
