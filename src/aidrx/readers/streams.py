"""Opening a file or standard input as bytes, unpacked if it is compressed."""

import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aidrx import progress
from aidrx.errors import InputError
from aidrx.readers.options import EXPANSION_FREE_BYTES, MAX_EXPANSION, MAX_UNPACKED_BYTES

_HEAD_BYTES = 4096
_WINDOW_BYTES, _ROOM_BYTES = 2**22, 2**17  # the room in front takes the start of a record that was split
_GZIP = b"\x1f\x8b"
_ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # a frame, or the skippable one that pzstd puts first
# zstd turns 4 bytes into 128 kB at most, so one piece cannot unpack to more than 64 MB.
_PIECE_BYTES = 2048


class Stream(io.RawIOBase):
    """Bytes whose `head` can be looked at before they are read. Only the last read is short."""

    def __init__(self, source: Any, advance: Callable[[float], None] = lambda _amount: None) -> None:
        self._source, self._advance = source, advance
        self.head: bytes = source.read(_HEAD_BYTES)
        self._unread = io.BytesIO(self.head)
        self.compression = ""
        self.size = 0
        """Its length in bytes, if that is known."""
        self.reader: ThreadPoolExecutor | None = None
        """Fills the next window while the last is in use: copying takes as long as decoding."""
        self._ahead: Future[int] | None = None
        self._buffers = [np.empty(_ROOM_BYTES + _WINDOW_BYTES, np.uint8) for _ in range(2)]
        self._window, self._window_at = np.empty(0, np.uint8), 0

    @property
    def cut_off(self) -> bool:
        """Whether the compressed data stopped before its end. It is known once all has been read."""
        return bool(self.compression) and self._source.raw.cut_off

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)
        count: int = self._unread.readinto(view)
        count += int(self._source.readinto(view[count:]))
        self._advance(count)
        return count

    def window(self, start: int) -> NDArray[np.uint8]:
        """The bytes from `start` to beyond the last window's end, if there are more. It voids that window."""
        rest = self._window[start - self._window_at :]
        buffer = self._buffers[0]
        end = _ROOM_BYTES + (self._ahead.result() if self._ahead else self.readinto(buffer[_ROOM_BYTES:]))
        if len(rest) <= _ROOM_BYTES:
            buffer[_ROOM_BYTES - len(rest) : _ROOM_BYTES] = rest
            self._window = buffer[_ROOM_BYTES - len(rest) : end]
        else:
            self._window = np.concatenate([rest, buffer[_ROOM_BYTES:end]])
        self._window_at, self._ahead = start, None
        self._buffers.reverse()
        if self.reader and end == len(buffer):
            self._ahead = self.reader.submit(self.readinto, self._buffers[0][_ROOM_BYTES:])
        return self._window


class _Unpacked(io.RawIOBase):
    """The content of gzip members or zstd frames, one after another, up to the limits."""

    def __init__(self, packed: Stream, name: str) -> None:
        self._packed, self._name = io.BufferedReader(packed, 2**18), name
        self._error: type[Exception] = zlib.error
        self._begin: Callable[[], Any] = lambda: zlib.decompressobj(wbits=31)
        if packed.head.startswith(_ZSTD):
            import zstandard

            self._error, self._begin = zstandard.ZstdError, zstandard.ZstdDecompressor().decompressobj
        self._pieces, self._ready = self._unpack(), memoryview(b"")
        self.cut_off = False

    def _unpack(self) -> Iterator[bytes]:
        member, taken, given = None, 0, 0
        while piece := self._packed.read(_PIECE_BYTES):
            taken += len(piece)
            while piece := piece if member else piece.lstrip(b"\0"):  # tape padding may follow a member
                member = member or self._begin()
                try:
                    content = member.decompress(piece)
                except self._error as error:
                    raise InputError(f"{self._name} is a damaged compressed file: {error}") from error
                given += len(content)
                if given > min(max(EXPANSION_FREE_BYTES, MAX_EXPANSION * taken), MAX_UNPACKED_BYTES):
                    raise InputError(
                        f"{self._name} unpacks to more than {MAX_EXPANSION} times its size or more than "
                        f"{MAX_UNPACKED_BYTES // 10**9} GB, which is the limit. If you trust it, unpack it first"
                    )
                yield content
                member, piece = (None, member.unused_data) if member.eof else (member, b"")
        self.cut_off = member is not None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ready:
            if (piece := next(self._pieces, None)) is None:
                return 0
            self._ready = memoryview(piece)
        count = min(len(buffer), len(self._ready))
        buffer[:count], self._ready = self._ready[:count], self._ready[count:]
        return count


@contextmanager
def open_stream(path: Path | None, name: str) -> Iterator[Stream]:
    """The content of `path`, or of standard input for None."""
    try:
        with ExitStack() as stack:
            if path is None and (sys.stdin is None or sys.stdin.isatty()):
                raise InputError("nothing is piped to standard input. Give a file, or pipe a capture in")
            file = sys.stdin.buffer if path is None else stack.enter_context(path.open("rb"))
            size = os.fstat(file.fileno()).st_size if path else 0
            stream = Stream(file, stack.enter_context(progress.task(f"Reading {name}", size or None)))
            stream.size = size
            if stream.head.startswith((_GZIP, *_ZSTD)):
                compression = "gzip" if stream.head.startswith(_GZIP) else "zstd"
                stream = Stream(io.BufferedReader(_Unpacked(stream, name)))
                stream.compression = compression
            if not stream.head:
                raise InputError(f"{name} is empty")
            if size:  # on a pipe, a thread could wait for ever
                stream.reader = stack.enter_context(ThreadPoolExecutor(1))
            yield stream
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from error
