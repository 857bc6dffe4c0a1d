# SPDX-License-Identifier: GPL-2.0-only
"""A dump that was written to a pipe, as Debian's kdump-tools writes every one.

It is a list of the writes that would have made the file. Indexing them saves a second copy.
"""

import io
import os
import struct
from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

from .dump_file import damaged
from .terminal import InputError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAGIC = b"makedumpfile\0"
# The type and the version.
HEADER = struct.Struct(">16xqq4064x")
# The offset and the size of the bytes that follow.
WRITE = struct.Struct(">qq")
END = (-1, -1)
# The writes are listed for every so many bytes of the dump.
STRIDE = 1 << 20
MOST_UNWRITTEN_BYTES = 1 << 30


def strides(offset: int, size: int) -> range:
    return range(offset // STRIDE, (offset + size - 1) // STRIDE + 1)


class Restored(io.RawIOBase):
    """What `makedumpfile -R` would make of the stream."""

    def __init__(self, stream: BinaryIO) -> None:
        self.name = str(stream.name)
        self._file = stream.fileno()
        self._position = self._length = 0
        self._writes: dict[int, array[int]] = defaultdict(lambda: array("q"))
        for offset, size, source in self._list_writes():
            self._length = max(self._length, offset + size)
            for stride in strides(offset, size):
                self._writes[stride].extend((offset, size, source))

    def _list_writes(self) -> Iterator[tuple[int, int, int]]:
        length, source = os.fstat(self._file).st_size, HEADER.size
        if length >= source and HEADER.unpack(os.pread(self._file, source, 0)) != (1, 1):
            raise InputError(f"{self.name} is flattened in an unknown way: try `makedumpfile -R`")
        while source + WRITE.size <= length:
            offset, size = WRITE.unpack(os.pread(self._file, WRITE.size, source))
            source += WRITE.size
            if (offset, size) == END:
                return
            if source + size > length:
                break
            if size <= 0 or not 0 <= offset <= length + MOST_UNWRITTEN_BYTES:
                raise InputError(damaged(self.name, f"it puts {size} bytes at {offset}"))
            yield offset, size, source
            source += size
        raise InputError(damaged(self.name, "it lacks its end mark"))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._length)[whence]
        return self._position

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        view, start = memoryview(buffer), self._position
        # No further than one stride, within which a later write covers an earlier one.
        count = max(min(len(view), self._length - start, STRIDE - start % STRIDE), 0)
        view[:count] = bytes(count)
        numbers = iter(self._writes.get(start // STRIDE, ()))
        for offset, size, source in zip(numbers, numbers, numbers, strict=True):
            low, high = max(offset, start), min(offset + size, start + count)
            if low < high:
                os.preadv(self._file, [view[low - start : high - start]], source + low - offset)
        self._position += count
        return count
