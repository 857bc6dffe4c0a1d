# SPDX-License-Identifier: GPL-2.0-only
"""Debian's builds of the benchmark programs, unpacked and never installed.

LMBench is in non-free, which the host need not have enabled, and an installed lighttpd would run.
"""

import sys
import tempfile
from pathlib import Path

from harness.host import BUILD, HarnessError, cached, run, tool

PACKAGES = ("lmbench", "postmark", "dbench", "lighttpd", "apache2-utils")
DIRECTORY = BUILD / "bench/packages"


def sources(index_targets: str) -> str:
    """A sources.list with non-free, from lines of "URI suite", for the host's Debian mirrors."""
    places = sorted(set(index_targets.splitlines()))
    if not places:
        raise HarnessError("apt knows no Debian mirror: run `apt-get update` as root")
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    return "".join(f"deb [signed-by={keyring}] {place} main non-free\n" for place in places)


def download(state: Path) -> list[Path]:
    """Fetch the packages and those they need that the host lacks, leaving the host's apt alone."""
    apt = tool("apt-get", "apt")
    fields = ("Origin: Debian", "Identifier: Packages", "Component: main")
    mirrors = run(apt, "indextargets", "--format", "$(REPO_URI) $(RELEASE)", *fields)
    (state / "sources.list").write_text(sources(mirrors))
    for directory in ("lists/partial", "archives/partial", "no-parts"):
        (state / directory).mkdir(parents=True)
    (state / "apt.conf").write_text(
        f'Dir::Etc::SourceList "{state}/sources.list";\n'
        f'Dir::Etc::SourceParts "{state}/no-parts";\n'
        f'Dir::State::Lists "{state}/lists";\n'
        f'Dir::Cache "{state}";\n'
        'Debug::NoLocking "true";\n'
        'Acquire::Languages "none";\n'
        'Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";\n'
        "#clear APT::Update::Post-Invoke;\n"
        "#clear APT::Update::Post-Invoke-Success;\n"
    )
    private = (apt, "--config-file", state / "apt.conf", "--quiet", "--yes")
    run(*private, "--error-on=any", "update")
    run(*private, "--download-only", "--reinstall", "--no-install-recommends", "install", *PACKAGES)
    return sorted(state.glob("archives/*.deb"))


def unpacked() -> Path:
    """The tree that the packages would make under /. Only the first call needs the network."""

    def build() -> None:
        print(f"fetching {', '.join(PACKAGES)} into {DIRECTORY}", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="krx-apt-") as state:
            archives = download(Path(state))
            for archive in archives:
                run("dpkg-deb", "--extract", archive, DIRECTORY)
            listing = "".join(run("dpkg-deb", "--show", archive) for archive in archives)
        (DIRECTORY / "versions").write_text(listing)

    cached(DIRECTORY, [Path(__file__)], build)
    return DIRECTORY


def versions() -> dict[str, str]:
    found = dict(map(str.split, (unpacked() / "versions").read_text().splitlines()))
    return {name: found[name] for name in PACKAGES}
