# SPDX-License-Identifier: GPL-2.0-only
"""A Debian root that passes for Fedora, with real dnf, kernel-install, dracut and DKMS."""

import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.chroot import bootstrap
from harness.host import BUILD, ROOT
from overlay import Overlay
from rpm_files import KERNEL, NAMES, REPOSITORY, kernel_release, make_package, package, query

SUITE, SUITE_GCC = "trixie", "14"
DEBIAN_PACKAGES = """cpio dkms dnf dracut-core e2fsprogs grub-common libelf1 libmpc-dev openssl
    policycoreutils rpm sbsigntool selinux-policy-default setools systemd-sysv udev xz-utils"""
FEDORA_PACKAGES = """binutils diffutils dkms dracut elfutils-libelf-devel findutils gawk gcc
    gcc-c++ gcc-plugin-devel grep kmod make openssl-libs perl-interpreter policycoreutils sed
    util-linux"""
STOCK = "7.0.1-1.x86_64"
MACHINE_ID = f"{1:032x}"
DNF_OPTIONS = "--assumeyes --releasever=1 --disableplugin='*'"
SAMPLE = "/krx/tests/gate/sample"

SET_UP = f"""
echo {MACHINE_ID} >/etc/machine-id
mkdir -p /boot/grub2 /boot/loader/entries /etc/dracut.conf.d
ln -s grub-editenv /usr/bin/grub2-editenv
grub2-editenv /boot/grub2/grubenv create
echo layout=other >/etc/kernel/install.conf
printf 'hostonly=no\\ncompress=cat\\n' >/etc/dracut.conf.d/test.conf
# This plugin of rpm needs / to be a mount point.
mkdir -p /etc/rpm
echo '%__transaction_unshare %{{nil}}' >/etc/rpm/macros.test
# Debian's way to make an initramfs, and its default of enabling every unit.
rm -f /usr/lib/kernel/install.d/*-initrd.install /usr/lib/kernel/install.d/*dracut*
echo 'disable *' >/usr/lib/systemd/system-preset/99-default-disable.preset
"""


def kernel_compiler() -> str:
    """The program that the headers name, such as gcc or gcc-12."""
    required = query(package(f"{KERNEL}-devel"), "--requires")
    (path,) = (name for name in required if name.startswith("/usr/bin/gcc"))
    return Path(path).name


def debian_root() -> Overlay:
    compiler = kernel_compiler()
    number = compiler.partition("-")[2] or SUITE_GCC
    tools = [compiler.replace("gcc", "g++"), f"gcc-{number}-plugin-dev"]
    directory = BUILD / f"tests/rpm-{SUITE}"
    bootstrap(directory / "files/root", SUITE, [*DEBIAN_PACKAGES.split(), *tools])
    return Overlay(directory)


def add_repository(root: Overlay, repository: Path) -> None:
    """`repository` must be shared under its own path."""
    root.run(f"install -D -t /etc/yum.repos.d {repository}/krx.repo")


def dnf(root: Overlay, arguments: str) -> str:
    return root.run(f"dnf {DNF_OPTIONS} {arguments}")


def install(
    root: Overlay,
    name: str,
    *,
    version: str = "1",
    tags: Iterable[str] = (),
    files: Mapping[str, Path] | None = None,
    scripts: str = "",
) -> str:
    """Make a package and install it. Return what that printed."""
    scratch = root.shared["/scratch"]
    file = make_package(scratch, name, version=version, tags=tags, files=files, scripts=scripts)
    return root.run(f"rpm --install /scratch/{file}")


def install_stock_kernel(root: Overlay, release: str) -> str:
    image = f"/usr/lib/modules/{release}/vmlinuz"
    scripts = f"%posttrans\nkernel-install add {release} {image}\n"
    scripts += f"%preun\nkernel-install remove {release}"
    return install(
        root,
        "kernel-core",
        version=release.partition("-")[0],
        tags=["Provides: installonlypkg(kernel)"],
        files={image: Path("/dev/null")},
        scripts=scripts,
    )


def fedora_root(directory: Path) -> Overlay:
    """With a stock kernel and our repository, and nothing from it."""
    scratch = directory / "scratch"
    scratch.mkdir()
    shared = {"/krx/tests": ROOT / "tests", "/scratch": scratch, str(REPOSITORY): REPOSITORY}
    root = debian_root().branch(directory, shared)
    root.run(SET_UP)
    add_repository(root, REPOSITORY)

    required = {line for name in NAMES for line in query(package(name), "--requires")}
    libraries = [name for name in required if re.match(r"(lib|ld-)\S+\.so|rtld\(", name)]
    programs = [name for name in required if name.startswith("/") and root.has(name)]
    plugins = Path(__file__).with_name("fedora").iterdir()
    install(
        root,
        "fedora",
        tags=[f"Provides: {name}" for name in [*FEDORA_PACKAGES.split(), *libraries, *programs]],
        files={f"/usr/lib/kernel/install.d/{file.name}": file for file in plugins},
    )
    install_stock_kernel(root, STOCK)
    return root


def default_kernel(root: Overlay) -> str:
    """The release of GRUB's saved entry, which must exist."""
    entry = root.run("grub2-editenv /boot/grub2/grubenv list | sed -n 's/^saved_entry=//p'")
    return entry and root.run(f"sed -n 's/^version //p' /boot/loader/entries/{entry}.conf")


def add_dkms_driver(root: Overlay, name: str, kbuild: str = "") -> None:
    """The sample module under this name, with `kbuild` added to its makefile."""
    source = f"/usr/src/{name}-1"
    root.write(f"{source}/Makefile", f"obj-m := {name}.o\n{name}-y := sample.o\n{kbuild}\n")
    settings = [f"PACKAGE_NAME={name}", "PACKAGE_VERSION=1", f"BUILT_MODULE_NAME={name}"]
    settings += ["DEST_MODULE_LOCATION=/extra", "AUTOINSTALL=yes", ""]
    root.write(f"{source}/dkms.conf", "\n".join(settings))
    root.run(f"cp {SAMPLE}/sample.c {source}; dkms add {name}/1")


def build_sample(flags: str = "") -> str:
    """A script that builds /tmp/sample/krx_sample_00.ko without privileges, as akmods does."""
    headers = f"/usr/src/kernels/{kernel_release()}"
    return f"""
        rm -rf /tmp/sample; cp -R {SAMPLE} /tmp/sample; chown -R nobody /tmp/sample
        runuser -u nobody -- make -C {headers} M=/tmp/sample {flags} modules
    """


def sample_module(root: Overlay, destination: Path, flags: str = "") -> Path:
    root.run(f"{build_sample(flags)}\ncp /tmp/sample/krx_sample_00.ko /scratch/sample.ko")
    return Path(shutil.move(root.shared["/scratch"] / "sample.ko", destination))
