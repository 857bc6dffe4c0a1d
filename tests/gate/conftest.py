# SPDX-License-Identifier: GPL-2.0-only
"""Modules that the gate should admit and refuse, and guests that hold them."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.guest import boot
from harness.host import run, static_program
from harness.qemu import Machine

HERE = Path(__file__).parent


def sign(kernel, module, key, certificate):
    run(kernel.tree / "scripts/sign-file", "sha256", key, certificate, module)


def make_owner_key(kernel, directory):
    """A key that the kernel trusts once it is added, as it does a machine owner's."""
    key, request, certificate = (directory / f"owner.{kind}" for kind in ("key", "csr", "der"))
    extensions = directory / "owner.cnf"
    extensions.write_text("keyUsage=digitalSignature\nauthorityKeyIdentifier=keyid\n")
    subject = ["-subj", "/CN=owner", "-newkey", "rsa:2048", "-nodes", "-keyout", key]
    run("openssl", "req", "-new", *subject, "-out", request)
    issuer = ["-CA", kernel.tree / "certs/signing_key.pem", "-set_serial", "1"]
    output = ["-extfile", extensions, "-outform", "DER", "-out", certificate]
    run("openssl", "x509", "-req", "-in", request, *issuer, *output)
    return key, certificate


@pytest.fixture(scope="session")
def files(protected_kernel, tmp_path_factory):
    """Everything that a guest gets, by name."""
    kernel = protected_kernel
    directory = tmp_path_factory.mktemp("gate")
    sound = kernel.build_module(HERE / "sample")
    broken = kernel.build_module(HERE / "sample", plugin=False)
    shutil.copy(sound, directory / "sound.ko")
    for name in ("mistyped", "prebuilt"):
        shutil.copy(kernel.build_module(HERE / name), directory / f"{name}.ko")
    for scheme in ("off", "decoy"):
        other = kernel.build_module(HERE / "sample", scheme=scheme)
        shutil.copy(other, directory / f"scheme-{scheme}.ko")
    for name in ("broken", "broken-build-key", "broken-owner-key"):
        shutil.copy(broken, directory / f"{name}.ko")

    certs = kernel.tree / "certs"
    build_key = certs / "signing_key.pem", certs / "signing_key.x509"
    owner_key = make_owner_key(kernel, directory)
    sign(kernel, directory / "broken-build-key.ko", *build_key)
    sign(kernel, directory / "broken-owner-key.ko", *owner_key)

    marked_up = broken.read_bytes().replace(b"krx_sample_00", b"a\x1b[2J\n'$(b)'c")
    (directory / "marked-up.ko").write_bytes(marked_up)
    for number in range(1, 51):
        source = sound if number % 2 else broken
        renamed = source.read_bytes().replace(b"krx_sample_00", b"krx_sample_%02d" % number)
        (directory / f"copy{number:02}.ko").write_bytes(renamed)

    paths = [*directory.glob("*.ko"), owner_key[1], static_program(HERE / "call.c")]
    return {path.name: path for path in paths}


@pytest.fixture(scope="session")
def start(protected_kernel, files):
    @contextmanager
    def start_guest(parameters="", **machine):
        machine = Machine(parameters=parameters, **machine)
        with boot(protected_kernel, machine, files.values()) as guest:
            guest.run("cp /usr/sbin/krx-modtool /bin/real-helper")
            yield guest

    return start_guest


@pytest.fixture(scope="session")
def shared_guest(start):
    with start() as guest:
        yield guest


@pytest.fixture
def guest(shared_guest):
    """An enforcing guest, which is put back as it booted after the case."""
    yield shared_guest
    shared_guest.run(r"""
        for name in $(grep -o '^krx_[a-z0-9_]*' /proc/modules); do rmmod $name; done
        rm -f /usr/sbin/krx-modtool
        cp /bin/real-helper /usr/sbin/krx-modtool
        printf 'krx-policy 1\nmode enforce\nend\n' >/sys/kernel/krx/policy
    """)
