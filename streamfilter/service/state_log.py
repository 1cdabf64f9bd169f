"""A partition's state as keys and values: a checkpoint, and a journal of later input.

    checkpoint          where the input stood, the settings, and the part that lists the others
    part/DIGEST/N       piece N of a snapshot or of that list, named after its content
    journal/N           piece N of the input since the checkpoint

Each journal piece starts with a checksum of all before it, back to the checkpoint. So a piece
left over from an earlier journal ends this one, and a write that was cut short counts for nothing.
"""

import hashlib
import struct
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from itertools import count
from typing import Any, TypeVar

import msgspec
import zstandard

from streamfilter.base import archive
from streamfilter.base.errors import UserError
from streamfilter.service.interfaces import Message, Position

T = TypeVar("T")
Change = tuple[bytes, bytes | None]  # a key and its value; None deletes it
KIND, VERSION = "state", 2
LARGEST_PIECE = 480 << 10
CHECKPOINT = b"checkpoint"
LINK = struct.Struct("<I?")  # the checksum so far; whether this piece ends an entry
SHORTEST_JOURNAL = 4 << 20  # bytes of input between checkpoints, at the least
REPLAY_SECONDS = 1.5  # the most work in a journal, for each 100 streams
BUDGET = 1.7  # bytes of state written for each byte of input


class Part(msgspec.Struct, frozen=True):
    digest: bytes
    pieces: int

    @property
    def keys(self) -> list[bytes]:
        return [b"part/%b/%d" % (self.digest.hex().encode(), n) for n in range(self.pieces)]


class Checkpoint(msgspec.Struct):
    position: Position
    settings: bytes  # those under which the journal replays; never the connection's
    index: Part | None = None  # the list of the snapshots' parts, which may outgrow a message
    serial: int = 0  # tells a checkpoint from the last, where all else is the same


class Entry(msgspec.Struct):
    """One step of the pipeline: some messages, or a flush."""

    messages: list[Message]
    partitions: list[int]  # of the input, from which each message first came
    flushed: bool = False
    offsets: dict[str, int] = {}  # the source's, after it


Index = dict[str, Part]


def _part_2(old: list[Any]) -> dict[str, Any]:
    return {"digest": old[0], "pieces": old[1]}


def _checkpoint_2(old: dict[str, Any]) -> dict[str, Any]:
    names = {name: old[name] for name in ("group", "input", "source")}
    offsets = {"source": old["offset"], "control": old["control_offset"]}
    return old | {"position": {"names": names, "offsets": offsets}, "index": _part_2(old["index"])}


def _entry_2(old: list[Any]) -> dict[str, Any]:
    offset, messages, partitions, flushed = old
    offsets = {"source": offset}
    return {"messages": messages, "partitions": partitions, "flushed": flushed, "offsets": offsets}


MIGRATIONS: dict[Any, list[Callable[[Any], Any]]] = {  # for each kind of content, from format 1 on
    Checkpoint: [_checkpoint_2],
    Entry: [_entry_2],
    Index: [lambda old: {name: _part_2(part) for name, part in old.items()}],
    bytes: [bytes],
}


def split_bytes(data: bytes, limit: int) -> list[bytes]:
    """Pieces that fit in messages of `limit` bytes, with a key and headers."""
    size = min(limit // 2, LARGEST_PIECE)
    return [data[at : at + size] for at in range(0, len(data), size)]


def _pack(content: Any) -> bytes:
    return zstandard.compress(archive.pack(KIND, VERSION, content), 1)


def _unpack(data: bytes, kind: type[T]) -> T:
    try:
        content = archive.unpack(KIND, VERSION, zstandard.decompress(data), MIGRATIONS[kind])
        return msgspec.convert(content, kind)
    except (zstandard.ZstdError, msgspec.MsgspecError) as error:
        raise UserError(f"this state is damaged or cut short ({error})") from None


def _open(stored: Mapping[bytes, bytes], part: Part | None, kind: type[T]) -> T:
    if part is None or not all(key in stored for key in part.keys):
        raise UserError("this state is cut short: a part of its checkpoint is missing")
    return _unpack(b"".join(stored[key] for key in part.keys), kind)


class Snapshots(Mapping[str, bytes]):
    """A checkpoint's snapshots by name, unpacked one at a time to spare memory."""

    def __init__(self, stored: Mapping[bytes, bytes], parts: Index) -> None:
        self._stored, self._parts = stored, parts

    def __getitem__(self, name: str) -> bytes:
        return _open(self._stored, self._parts[name], bytes)

    def __contains__(self, name: object) -> bool:
        return name in self._parts

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)


def is_whole(stored: Mapping[bytes, bytes]) -> bool:
    """Whether these keys have a checkpoint and all its parts."""
    try:
        index = _unpack(stored.get(CHECKPOINT, b""), Checkpoint).index
        parts = _open(stored, index, Index).values()
    except UserError:
        return False
    return all(key in stored for part in parts for key in part.keys)


def _journal_key(n: int) -> bytes:
    return b"journal/%d" % n


class StateLog:
    """Turns state into changes to a store, and back. It knows what that holds, and does no I/O."""

    def __init__(self, stored: Mapping[bytes, bytes], limit: int) -> None:
        """`stored` is the store's content; `limit` its largest value."""
        self._limit = limit
        self._parts: Index = {}
        self._keys = set(stored)  # all that a later checkpoint may have to delete
        self._serial = 0
        self._cost = 0  # of the last checkpoint
        self._start_journal(b"")

    def _start_journal(self, checkpoint: bytes) -> None:
        self._link, self.journalled = zlib.crc32(checkpoint), 0
        self._input_bytes = self._journal_bytes = 0
        self.work = 0.0  # the seconds that a replay of the journal would take

    def open_checkpoint(self, stored: Mapping[bytes, bytes]) -> tuple[Checkpoint, Snapshots]:
        checkpoint = _unpack(stored[CHECKPOINT], Checkpoint)
        self._parts = _open(stored, checkpoint.index, Index)
        self._cost = sum(len(value) for key, value in stored.items() if key.startswith(b"part/"))
        self._serial = checkpoint.serial
        self._start_journal(stored[CHECKPOINT])
        return checkpoint, Snapshots(stored, self._parts)

    def open_journal(self, stored: Mapping[bytes, bytes]) -> Iterator[Entry]:
        """The whole entries that follow the checkpoint."""
        link, pieces = self._link, []
        for n in count():
            piece = stored.get(_journal_key(n), b"")
            if len(piece) < LINK.size or LINK.unpack_from(piece)[0] != link:
                return
            link = zlib.crc32(piece, link)
            pieces.append(piece[LINK.size :])
            if LINK.unpack_from(piece)[1]:
                packed, pieces = b"".join(pieces), []
                entry = _unpack(packed, Entry)
                self._link, self.journalled = link, n + 1
                self._input_bytes += stored_size(entry.messages)
                self._journal_bytes += len(packed)
                yield entry

    @property
    def checkpoint_due(self) -> bool:
        """Whether the journal is slow to replay, or its input has paid for another checkpoint."""
        if self.work > REPLAY_SECONDS * max(len(self._parts) / 100, 1):
            return True
        saved = BUDGET * self._input_bytes - self._journal_bytes
        return self._input_bytes >= SHORTEST_JOURNAL and saved >= self._cost

    def journal(self, entry: Entry, input_bytes: int) -> Iterator[Change]:
        pieces = split_bytes(_pack(entry), self._limit)
        self._input_bytes += input_bytes
        for n, content in enumerate(pieces, 1):
            piece = LINK.pack(self._link, n == len(pieces)) + content
            self._link = zlib.crc32(piece, self._link)
            self._journal_bytes += len(piece)
            self.journalled += 1
            yield self._change(_journal_key(self.journalled - 1), piece)

    def checkpoint(
        self, checkpoint: Checkpoint, changes: Iterable[tuple[str, bytes | None]], whole: bool
    ) -> Iterator[Change]:
        """New parts, then the checkpoint, then deletions: sound at every point on the way.

        With `whole`, the changes are all that there is.
        """
        self._cost = 0
        if whole:
            self._parts.clear()
        for name, snapshot in changes:
            if snapshot is None:
                self._parts.pop(name, None)
            else:
                self._parts[name] = yield from self._store(snapshot)
        index = yield from self._store(self._parts)
        self._serial += 1
        packed = _pack(msgspec.structs.replace(checkpoint, index=index, serial=self._serial))
        yield self._change(CHECKPOINT, packed)
        self._start_journal(packed)
        needed = {CHECKPOINT}.union(index.keys, *(part.keys for part in self._parts.values()))
        stale, self._keys = self._keys - needed, needed
        yield from ((key, None) for key in sorted(stale))

    def _store(self, content: Any) -> Generator[Change, None, Part]:
        pieces = split_bytes(packed := _pack(content), self._limit)
        part = Part(hashlib.sha256(packed).digest()[:12], len(pieces))
        self._cost += len(packed)
        yield from map(self._change, part.keys, pieces)
        return part

    def _change(self, key: bytes, value: bytes) -> Change:
        self._keys.add(key)
        return key, value


def stored_size(messages: list[Message]) -> int:
    """About the bytes that messages take in a topic."""
    return 10 * len(messages) + sum([len(m[0] or b"") + len(m[1] or b"") for m in messages])
