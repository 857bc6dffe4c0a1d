# SPDX-License-Identifier: GPL-2.0-only
"""A root file system in a directory, with the sysfs files of a running kernel if wanted."""

import socket
import struct
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

from shipping import compress, sha256, sign, write_tree

KRX = "6.12.9+krx1-amd64"
STOCK = "6.12.9+deb12-amd64"
DEFAULT_POLICY = "krx-policy 1\nmode enforce\nend\n"


class FakeHost:
    def __init__(self, root: Path, name: str = "web1") -> None:
        self.root = root
        self.write({"/etc/hostname": f"{name}\n", "/usr/sbin/krx-modtool": ""})

    def path(self, name: str) -> Path:
        return self.root / name.lstrip("/")

    def write(self, files: Mapping[str, bytes | str]) -> None:
        write_tree(self.root, files)

    def install_kernel(self, release: str, own: Mapping[str, bytes]) -> None:
        order = "".join(f"kernel/{name}.ko\n" for name in own)
        self.write({f"/boot/vmlinuz-{release}": "", f"/lib/modules/{release}/modules.order": order})
        self.write({f"/lib/modules/{release}/kernel/{name}.ko": own[name] for name in own})

    def install_dkms(self, package: str, name: str, module: bytes, release: str = KRX) -> None:
        """`package` is NAME/VERSION."""
        shipped = compress("xz", sign(module))
        self.write({f"/var/lib/dkms/{package}/{release}/x86_64/module/{name}.ko.xz": shipped})
        self.write({f"/lib/modules/{release}/updates/dkms/{name}.ko.xz": shipped})

    def boot(self, release: str) -> None:
        self.write({"/proc/sys/kernel/osrelease": f"{release}\n"})
        if release == KRX:
            self.set_gate(modules="enforce\n", backend="sfi\n", violations="0\n", refusals="0\n")
            self.set_gate(policy=DEFAULT_POLICY)

    def set_gate(self, **files: str) -> None:
        self.write({f"/sys/kernel/krx/{name}": content for name, content in files.items()})

    def load(self, name: str, state: str, module: bytes) -> None:
        self.write({f"/sys/module/{name}/krx": f"{state} {sha256(module)}\n"})

    def set_policy(self, *lines: str) -> None:
        self.write({"/etc/krx/policy.toml": "\n".join(["version = 1", *lines, ""])})

    @property
    def kernel_policy(self) -> str:
        return self.path("/sys/kernel/krx/policy").read_text()

    @contextmanager
    def journal(self) -> Iterator[list[dict[str, str]]]:
        """Stand in for journald. The list is filled when the block ends."""
        events: list[dict[str, str]] = []
        directory = self.path("/run/systemd/journal")
        directory.mkdir(parents=True)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
            with chdir(directory):
                listener.bind("socket")
            yield events
            with suppress(BlockingIOError):
                while True:
                    events.append(journal_fields(listener.recv(65536, socket.MSG_DONTWAIT)))


def journal_fields(datagram: bytes) -> dict[str, str]:
    fields = {}
    while datagram:
        name, _, rest = datagram.partition(b"\n")
        (size,) = struct.unpack_from("<Q", rest)
        fields[name.decode()] = rest[8 : 8 + size].decode()
        datagram = rest[8 + size + 1 :]
    return fields


def exception(subject: bytes | str, more: str = "") -> str:
    """An exception for a module, or for a DKMS package."""
    key = f'sha256 = "{sha256(subject)}"' if isinstance(subject, bytes) else f'dkms = "{subject}"'
    return f'[[exception]]\n{key}\nreason = "needed"\n{more}'
