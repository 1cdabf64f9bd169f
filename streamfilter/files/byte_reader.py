"""The bytes of a file or a pipe, unpacked if they are gzipped."""

import gzip
import io
import os
import select
import time
import zlib
from typing import IO, Any

from streamfilter.base.errors import UserError

HEAD = 8  # bytes that tell a file's kind
PIPE_TIMEOUT = 0.1  # seconds for which a pipe may fill a block


class ByteReader:
    """`head` is read at once, and `read_block` gives what follows it."""

    def __init__(self, raw: IO[bytes], name: str) -> None:
        self._raw, self._name = raw, name
        self._bytes: Any = raw
        self._waits = os.name == "posix" and not raw.seekable()
        self.idle = False  # a live pipe had no more to give for the latest block
        self.head = self._read(raw.read, HEAD)
        self.compressed = self.head.startswith(b"\x1f\x8b")
        if self.compressed:
            self._bytes = gzip.GzipFile(fileobj=_Rejoined(self.head, raw))
            self.head = self._read(self._bytes.read, HEAD)

    def read_block(self, size: int) -> bytes:
        """A block, or as much of it as a live pipe gives within PIPE_TIMEOUT of its start."""
        if not self._waits:
            return self._read(self._bytes.read, size)
        data = bytearray(self._read(self._bytes.read1, size))
        deadline = time.monotonic() + PIPE_TIMEOUT
        while data and len(data) < size and self._ready(deadline - time.monotonic()):
            more = self._read(self._bytes.read1, size - len(data))
            if not more:
                break
            data += more
        self.idle = len(data) < size and time.monotonic() >= deadline
        return bytes(data)

    def _ready(self, seconds: float) -> bool:
        return seconds > 0 and bool(select.select([self._raw], [], [], seconds)[0])

    def _read(self, read: Any, size: int) -> bytes:
        try:
            return read(size)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise UserError(f"{self._name}: the gzip data is damaged or cut short.") from None
        except OSError as error:
            raise UserError(f"cannot read {self._name}: {error.strerror}.") from None


class _Rejoined(io.BytesIO):
    """The first bytes of a stream, which were read to tell its kind, and then the rest."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        super().__init__(head)
        self.rest = rest

    def read(self, size: int | None = -1) -> bytes:
        return super().read(size) or self.rest.read(size or 0)
