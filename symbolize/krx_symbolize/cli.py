# SPDX-License-Identifier: GPL-2.0-only
"""The command line, and the choice between a log and a dump."""

import argparse
import io
import re
import signal
import sys
from pathlib import Path
from typing import BinaryIO

from . import compressed_dump, elf, flattened
from .compressed_dump import CompressedDump
from .debug_tree import INSTALLED, Places
from .dump_file import DumpFile, damaged
from .dump_report import DumpReport
from .elf_dump import ElfDump
from .log import Annotator
from .terminal import InputError, Terminal

DUMP_FORMATS: dict[bytes, type[DumpFile]] = {
    elf.MAGIC: ElfDump,
    compressed_dump.MAGIC: CompressedDump,
}
OTHER_FORMATS = {
    (b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18"): (
        "is compressed: unpack it first"
    ),
    (b"LPKSHHRH",): "is a journal file: pipe in the output of `journalctl -k --file`",
}


def address(text: str) -> int:
    if not re.fullmatch(r"(0x)?[0-9a-f]{1,16}", text, re.IGNORECASE):
        raise argparse.ArgumentTypeError(f"{text!a} is not a 64-bit hexadecimal number")
    return int(text, 16)


def existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text!a} does not exist")
    return Path(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="krx-symbolize",
        description="Find the source lines of an oops or a crash dump of a kR^X kernel.",
    )
    parser.add_argument(
        "-d",
        "--debug",
        type=existing,
        metavar="DIRECTORY",
        help=f"holds vmlinux, and modules below it (default: {INSTALLED}/RELEASE)",
    )
    parser.add_argument(
        "-m",
        "--modules",
        type=existing,
        action="append",
        default=[],
        metavar="PATH",
        help="a further module, or a directory of them; may be repeated",
    )
    parser.add_argument(
        "file", nargs="?", default="-", metavar="FILE", help="a log or a dump (default: stdin)"
    )
    parser.add_argument(
        "addresses",
        nargs="*",
        type=address,
        metavar="ADDRESS",
        help="translate this address of the dump, instead of listing its CPUs",
    )
    return parser.parse_intermixed_args()


def open_dump(stream: BinaryIO) -> DumpFile:
    if stream.read(len(flattened.MAGIC)) == flattened.MAGIC:
        stream = io.BufferedReader(flattened.Restored(stream))
    for magic, kind in DUMP_FORMATS.items():
        stream.seek(0)
        if stream.read(len(magic)) == magic:
            return kind(stream)
    raise InputError(damaged(stream.name, "it holds no dump"))


def symbolize(arguments: argparse.Namespace, terminal: Terminal) -> None:
    places = Places(arguments.debug, arguments.modules)
    is_piped = arguments.file == "-"
    name = "the input" if is_piped else arguments.file
    with io.BufferedReader(io.FileIO(0 if is_piped else arguments.file)) as stream:
        start = stream.peek()
        for magics, advice in OTHER_FORMATS.items():
            if start.startswith(magics):
                raise InputError(f"{name} {advice}")

        if not start.startswith((*DUMP_FORMATS, flattened.MAGIC)):
            if arguments.addresses:
                raise InputError(f"{name} is no dump, and only a dump tells what an address was")
            Annotator(places, terminal).copy(stream)
            return

        if is_piped or not stream.seekable():
            raise InputError("a dump cannot be piped in: give the name of its file")
        report = DumpReport(open_dump(stream), places, terminal)
        if arguments.addresses:
            report.show_addresses(arguments.addresses)
        else:
            report.show_cpus()


def main() -> int:
    for number in (signal.SIGPIPE, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    terminal = Terminal()
    try:
        symbolize(parse_arguments(), terminal)
    except InputError as error:
        terminal.complain(error)
        return 2
    except OSError as error:
        terminal.complain(f"{error.filename or 'reading or writing'}: {error.strerror}")
        return 2
    return int(terminal.has_complained)
