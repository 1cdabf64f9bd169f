"""Encodings in which a message holds any number of records, and each names its own stream."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from msgspec import convert
from msgspec.structs import replace

from streamfilter.base.arrays import Codes, Floats, Ints
from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs.editing import Edits, Unreadable
from streamfilter.codecs.gateways.grades import Grade
from streamfilter.codecs.members import FRACTION, MEMBER, NULL, Scan
from streamfilter.codecs.quality import Quality
from streamfilter.codecs.scanned import Scanned
from streamfilter.codecs.stamps import from_epoch
from streamfilter.config.settings import Settings

TIME = "time"  # the first key of every record
MOST_BYTES = 4 << 20  # of the messages whose layouts are kept


class SeriesRecord(dict[str, Any]):
    """A stamp and numbers, with their stream and the source's doubts about them."""

    __slots__ = "grades", "others", "stream"
    stream: str
    grades: dict[str, Grade]
    others: dict[str, Any]  # text and booleans, which are never sensors but may be switches


class Piece(NamedTuple):
    """The pieces of a message, once written, are joined end to end."""

    body: Any  # for `write`; without a record, the bytes to pass on
    record: SeriesRecord | None = None
    skipped: str | None = None  # why it has no record, if that is worth counting


class SeriesCodec(ABC):
    crosses_partitions = False  # whether one stream's messages have different keys
    types: tuple[Any, Any, Any]  # of a body, of its `layout` and of that one's `source`

    def __init__(self, settings: Settings) -> None:
        self.settings, self.field = settings, settings.output.field
        self._layouts: dict[Hashable, Any] = {}
        self._kept_bytes = 0

    @abstractmethod
    def split(self, key: bytes | None, value: bytes) -> list[Piece]:
        """Take the next message. Raises Unreadable, and then changes no state."""

    @abstractmethod
    def scan(self, keys: Sequence[Any], values: Sequence[Any]) -> Scanned | None:
        """The whole batch, to be read and written in bulk. It may always decline."""

    @abstractmethod
    def write(self, body: Any, edits: Edits | None, quality: Quality | None) -> bytes: ...

    @abstractmethod
    def state(self) -> Any:
        """What earlier messages have told it, as plain data."""

    @abstractmethod
    def restore(self, state: Any) -> None: ...

    def route(self, key: bytes | None, value: bytes) -> tuple[str, float | None]:
        """For one that crosses partitions: a name for all that must meet, and the event time."""
        return "", None

    def packed(self, bodies: Sequence[Any]) -> list[Any]:
        """Bodies that wait, as plain data. What they share is stored once."""
        own = self.types[0]
        layouts = _numbered(body.layout for body in bodies if type(body) is own)
        sources = _numbered(layout.source for layout in layouts)
        return [
            list(sources),
            [replace(layout, source=sources[layout.source]) for layout in layouts],
            [replace(b, layout=layouts[b.layout]) if type(b) is own else b for b in bodies],
        ]

    def unpacked(self, stored: list[Any]) -> list[Any]:
        body, layout, source = self.types
        sources = [convert(each, source) for each in stored[0]]
        layouts = [layout(**each | {"source": sources[each["source"]]}) for each in stored[1]]
        return [
            body(**each | {"layout": layouts[each["layout"]]}) if type(each) is dict else each
            for each in stored[2]
        ]

    def _all_fit(self, values: Sequence[Any]) -> bool:
        """False for a tombstone, and for a message that is empty or over the limit."""
        return all(values) and max(map(len, values)) <= self.settings.limits.message_bytes

    def _layouts_of(
        self, shapes: Sequence[Hashable], keys: Sequence[Any], values: Sequence[Any]
    ) -> list[Any] | None:
        """Each message's layout, or None unless each is one record that its source trusts.

        Messages of one shape differ only in their numbers, so only the first is split.
        """
        if self._kept_bytes > MOST_BYTES:
            self._layouts, self._kept_bytes = {}, 0
        known, layouts = self._layouts, []
        for at, shape in enumerate(shapes):
            if shape not in known:
                try:
                    [(body, record, skipped)] = self.split(keys[at], values[at])
                except (Unreadable, ValueError):
                    return None
                if record is None or record.grades or skipped:
                    return None
                known[shape] = body.layout
                self._kept_bytes += len(values[at]) + 200
            layouts.append(known[shape])
        return layouts


def _numbered(items: Iterable[Any]) -> dict[Any, int]:
    return {item: at for at, item in enumerate(dict.fromkeys(items))}


class Shapes(NamedTuple):
    """What a kernel makes of messages: the numbers, each message's stamp first, and the rest."""

    data: Codes  # the messages, end to end
    starts: Ints  # of each in `data`, and then the end
    firsts: Ints  # each one's first number, and then their count
    numbers: Floats
    text: Codes  # the messages without their numbers
    edges: Ints  # of each in `text`, and then the end

    @classmethod
    def room_for(cls, values: Sequence[bytes]) -> "Shapes":
        sizes = list(map(len, values))
        data = np.frombuffer(b"".join((*values, bytes(16))), np.uint8)
        firsts, edges = np.empty((2, len(values) + 1), np.int64)
        numbers, text = np.empty(len(data) // 2 + len(values)), np.empty_like(data)
        return cls(data, np.cumsum([0, *sizes]), firsts, numbers, text, edges)

    def each(self) -> list[bytes]:
        text = self.text[: self.edges[-1]].tobytes()
        return [text[start:stop] for start, stop in pairwise(self.edges.tolist())]


class ShapedBatch(Scanned):
    """A body's `layout` has `stream`, `others`, and in `slots` a name or None for each number."""

    counts: list[int] | None = None  # of each message's records, if some have several

    def __init__(
        self, codec: SeriesCodec, bodies: list[Any], layouts: list[Any], found: Shapes
    ) -> None:
        self.codec, self.bodies = codec, bodies
        self.streams = [layout.stream for layout in layouts]
        ids: dict[str | None, int] = {None: -1}
        named = {
            layout: np.array([ids.setdefault(name, len(ids) - 1) for name in layout.slots])
            for layout in dict.fromkeys(layouts)
        }
        names = np.concatenate(list(map(named.__getitem__, layouts)))
        kept = np.flatnonzero(names >= 0)
        members = np.zeros(len(kept), MEMBER)
        members["name"], members["value"] = names[kept], found.numbers[kept]
        members["kind"] = np.where(np.isnan(members["value"]), NULL, FRACTION)
        scan = Scan(
            found.data,
            found.starts,
            kept.searchsorted(found.firsts),
            members,
            np.empty((0, 2), int),
        )
        super().__init__(scan, [name for name in ids if name is not None], codec.settings)

    def record(self, at: int) -> SeriesRecord:
        own = self.found.members[self.found.firsts[at] : self.found.firsts[at + 1]]
        cells = (value if value == value else None for value in own["value"].tolist())
        record = SeriesRecord(
            zip(map(self.keys.__getitem__, own["name"].tolist()), cells, strict=True)
        )
        record[TIME] = record[TIME] and int(record[TIME])
        layout = self.bodies[at].layout
        record.stream, record.grades, record.others = layout.stream, {}, layout.others
        return record

    def _column(self, key: str) -> Floats:
        column, at = np.full(len(self.bodies), np.nan), self._members(key)
        column[self.found.firsts.searchsorted(at, "right") - 1] = self.found.members["value"][at]
        return column

    def _read_cells(self, key: str) -> list[Any]:
        """Only stamps are asked for."""
        return [int(cell) if cell == cell else None for cell in self._column(key).tolist()]

    def _read_times(self, key: str) -> Floats:
        return from_epoch(self._column(key), self.settings.file.dates)

    def write(
        self, rows: Ints, columns: Ints, sensors: tuple[str, ...], raw: Floats, verdicts: Verdicts
    ) -> list[bytes]:
        qualities, edits = self._rendered(rows, columns, sensors, verdicts)
        bodies = map(self.bodies.__getitem__, rows.tolist())
        return list(map(self.codec.write, bodies, map(edits.get, range(len(rows))), qualities))
