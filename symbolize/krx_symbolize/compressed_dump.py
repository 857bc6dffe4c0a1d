# SPDX-License-Identifier: GPL-2.0-only
"""makedumpfile's own format, which distributions save by default and nothing turns into ELF."""

import ctypes
import struct
import zlib
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

from .dump_file import PAGE_SIZE, DumpFile
from .terminal import InputError

MAGIC = b"KDUMP   "
# The version, the machine, the status, and the sizes of a block, the next header and the bitmaps.
HEADER = struct.Struct("<8xI260x65s87xIIII")
# Whether the dump is split, and the offset and size of its notes.
SUBHEADER = struct.Struct("<12xI32xQQ")
# A page's offset, size and compression.
DESCRIPTOR = struct.Struct("<QII8x")
OLDEST_VERSION = 4
# QEMU 10 writes the second for every machine. The build ID then decides.
MACHINES = (b"x86_64\0", b"Unknown\0")
ZLIB, LZO, SNAPPY, INCOMPLETE, ZSTD = 1, 2, 4, 8, 32
# Enough for 64 TiB of memory.
MOST_BITMAP_BYTES = (1 << 31) - PAGE_SIZE
# The bitmap's set bits are counted in advance for every so many bytes.
STRIDE = 4096
WAY_OUT = (
    "have kdump run `makedumpfile -c` or `makedumpfile -E`."
    " For this dump, `makedumpfile --dump-dmesg` extracts the log"
)


@cache
def lzo_library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("liblzo2.so.2")
    except OSError:
        raise InputError("the dump is compressed by LZO: install liblzo2-2, or lzo") from None


def unpack(data: bytes, compression: int) -> bytes:
    """At most a page, and less if `data` is damaged."""
    if compression == ZLIB:
        try:
            stream = zlib.decompressobj()
            page = stream.decompress(data, PAGE_SIZE + 1)
        except zlib.error:
            return b""
        return page if stream.eof else b""
    if compression == LZO:
        buffer, size = ctypes.create_string_buffer(PAGE_SIZE), ctypes.c_size_t(PAGE_SIZE)
        failed = lzo_library().lzo1x_decompress_safe(
            data, ctypes.c_size_t(len(data)), buffer, ctypes.byref(size), None
        )
        return b"" if failed else buffer.raw[: size.value]
    return b"" if compression else data


def bits_set(bitmap: bytes) -> int:
    return int.from_bytes(bitmap, "little").bit_count()


class CompressedDump(DumpFile):
    def pages(self) -> Iterator[int]:
        for index, byte in enumerate(self._bitmap):
            if byte:
                yield from ((8 * index + bit) * PAGE_SIZE for bit in range(8) if byte >> bit & 1)

    def _page(self, address: int) -> bytes | None:
        index, bit = divmod(address // PAGE_SIZE, 8)
        if not 0 <= index < len(self._bitmap) or not self._bitmap[index] >> bit & 1:
            return None
        rank = (
            self._pages_before[index // STRIDE]
            + bits_set(self._bitmap[index - index % STRIDE : index])
            + (self._bitmap[index] % (1 << bit)).bit_count()
        )
        offset, size, compression = self._descriptor(rank)
        page = unpack(self._bytes(offset, size), compression) if size <= PAGE_SIZE else b""
        if len(page) != PAGE_SIZE:
            raise InputError(self.damaged(f"the page at {address:#x} does not unpack"))
        return page

    def _descriptor(self, rank: int) -> tuple[int, ...]:
        offset = self._descriptors + rank * DESCRIPTOR.size
        return DESCRIPTOR.unpack(self._bytes(offset, DESCRIPTOR.size))

    def _read_headers(self) -> None:
        header = HEADER.unpack(self._bytes(0, HEADER.size))
        version, machine, status, block_size, subheader_blocks, bitmap_blocks = header
        is_split, *notes = SUBHEADER.unpack(self._bytes(PAGE_SIZE, SUBHEADER.size))
        if not machine.startswith(MACHINES) or block_size != PAGE_SIZE:
            raise InputError(f"{self.name} is for another architecture: only x86-64 is supported")
        if version < OLDEST_VERSION or status & (SNAPPY | ZSTD):
            raise InputError(f"{self.name} is compressed in an unsupported way: {WAY_OUT}")
        if is_split:
            raise InputError(f"{self.name} is one part: join all with `makedumpfile --reassemble`")
        if status & INCOMPLETE:
            raise InputError(self.damaged("makedumpfile marked it incomplete"))
        self._read_notes(*notes)

        # The first bitmap tells which pages the machine had, and the second which were saved.
        size = bitmap_blocks * PAGE_SIZE // 2
        if size > MOST_BITMAP_BYTES:
            raise InputError(self.damaged("it claims 64 TiB of memory or more"))
        self._descriptors = (1 + subheader_blocks + bitmap_blocks) * PAGE_SIZE
        self._bitmap = self._bytes(self._descriptors - size, size)
        counts = (bits_set(self._bitmap[at : at + STRIDE]) for at in range(0, size, STRIDE))
        self._pages_before = list(accumulate(counts, initial=0))

        # The file ends with its last page that is not all zeros. Those share one that comes first.
        count = self._pages_before[-1]
        zeros = self._descriptors + count * DESCRIPTOR.size
        for rank in reversed(range(count)):
            offset, size, _ = self._descriptor(rank)
            if offset != zeros:
                self._expect(offset, size)
                break
