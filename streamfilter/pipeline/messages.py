"""The pipeline for messages: bytes in, and bytes or dead letters out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from streamfilter.base import archive
from streamfilter.base.errors import UserError
from streamfilter.codecs.editing import REASONS, Unreadable
from streamfilter.codecs.encodings import codec_for
from streamfilter.codecs.gateways.mapping import mapping_of
from streamfilter.codecs.scanned import Scanned
from streamfilter.codecs.series import SeriesCodec, ShapedBatch
from streamfilter.config.settings import Settings
from streamfilter.pipeline.delay import BACKOFF
from streamfilter.pipeline.delayed_records import DelayedRecords
from streamfilter.pipeline.incidents.incident import Incident
from streamfilter.pipeline.pieces import DelayedPieces, apart, spread, together
from streamfilter.pipeline.records import FEWEST_IN_BULK, RecordPipeline
from streamfilter.pipeline.stream import Stream
from streamfilter.pipeline.streams import Observer, StoredModel, Streams
from streamfilter.pipeline.tags.pipeline import AddedTicket, TagPipeline

__all__ = ["REASONS", "Cleaned", "DeadLetter", "MessagePipeline"]

Key = bytes | None
VERSION = 2  # of snapshots
INDEX, STREAM, HELD = "", "stream/", "held"  # the names of a snapshot's parts
FIRST_PATIENCE, PATIENCE, PERIODS = 2.5, 10.0, 3  # see MessagePipeline.patience
STILL_WAITING = (
    "the stored state holds messages that wait for their rows or for a delay. Run with the "
    "earlier input.format until the input is idle, and change it then."
)


class DeadLetter(NamedTuple):
    key: Key
    value: bytes
    ticket: Any
    reason: str  # one of REASONS
    detail: str


class Cleaned(NamedTuple):
    keys: Sequence[Key]
    values: Sequence[bytes | None]
    tickets: Sequence[Any]
    dead: list[DeadLetter]
    incidents: Sequence[Incident] = ()  # each comes once as it opens, and once as it closes


class MessagePipeline:
    """One partition's or file's messages. The same calls always give the same output.

    A ticket is whatever the caller needs back with a message, such as its headers. Messages wait
    for a delay or for their rows of tags, so tickets enter snapshots and must be plain data.
    `added_ticket` makes that of a message which stands in for a missing tag.
    """

    def __init__(
        self,
        settings: Settings,
        model: StoredModel | None = None,
        observer: Observer | None = None,
        added_ticket: AddedTicket = lambda tags_last, rows: rows,
    ) -> None:
        self.settings = settings
        self.streams = Streams(settings, model, observer)
        self.streams.tracking = True
        self.codec: Any = codec_for(settings)
        self._splits = isinstance(self.codec, SeriesCodec)
        self._codec_part = f"codec/{settings.input.format}"
        self._records = RecordPipeline(self.streams, self.codec)
        mapping = mapping_of(settings)
        self._tags = (
            TagPipeline(self.streams, mapping, self.codec, added_ticket) if mapping else None
        )
        self.joins_tags = mapping is not None or (self._splits and self.codec.crosses_partitions)
        delayed = DelayedPieces if self._splits else DelayedRecords
        self._delayed = delayed(self._records, self.codec)
        self._patience = FIRST_PATIENCE
        self._stored: set[str] = set()  # the parts of the last snapshot

    def process(
        self, keys: Sequence[Key], values: Sequence[bytes | None], tickets: Sequence[Any]
    ) -> Cleaned:
        dead: list[DeadLetter] = []
        names: Iterable[str | None]
        contents: Any = self._scan(keys, values)
        if type(contents) is ShapedBatch:
            names, values = contents.streams, contents.bodies
            if counts := contents.counts:
                keys, tickets = spread(keys, counts), spread(tickets, counts)
        elif contents:
            of_keys = {key: self._records.stream_of(key, {}) for key in set(keys)}
            names = map(of_keys.__getitem__, keys)
        elif self._splits:
            keys, _, tickets, pieces = self._read(keys, values, tickets, dead)
            keys, values, tickets, contents = _unzip(apart(self.streams, keys, tickets, pieces), 4)
            names = (record and record.stream for record in contents)
        else:
            keys, values, tickets, contents = self._read(keys, values, tickets, dead)
            if self._tags:
                messages = zip(keys, values, tickets, strict=True)
                return self._cleaned(_unzip(self._tags.process(messages, contents), 3), dead)
            name_of, pairs = self._records.stream_of, zip(keys, contents, strict=True)
            names = (None if content is None else name_of(key, content) for key, content in pairs)
        out, groups = list(values), self.streams.group(names)
        if self.streams.delayed or self._delayed.keys:
            self._delayed.add(groups, keys, out, tickets, contents)
            return self._cleaned(self._delayed.take(), dead)
        for stream, places in groups.items():
            self._records.clean(stream, places, out, contents)
        return self._cleaned((keys, out, tickets), dead)

    def _cleaned(self, out: Sequence[Any], dead: list[DeadLetter]) -> Cleaned:
        keys, values, tickets = together(*out) if self._splits else out
        return Cleaned(keys, values, tickets, dead, self.streams.take_incidents())

    def _scan(self, keys: Sequence[Key], values: Sequence[bytes | None]) -> Scanned | None:
        """Bulk work needs no more of a message than its key, its stamp and its readings."""
        given = self.settings.input
        few = len(values) < FEWEST_IN_BULK * max(len(set(keys)), 1)
        if self._splits and not few:
            return self.codec.scan(keys, values)
        if few or self._tags or given.on_change or given.stream_field:
            return None
        flat = self.codec.scan(values)
        return flat if flat and not {"tag", given.stream} & {*flat.keys} else None

    def _read(
        self,
        keys: Sequence[Key],
        values: Sequence[bytes | None],
        tickets: Sequence[Any],
        dead: list[DeadLetter],
    ) -> list[list[Any]]:
        """The keys, values, tickets and contents of those that live. A tombstone has no content."""
        tally, codec, splits = self.streams.tally, self.codec, self._splits
        live: list[tuple[Key, bytes | None, Any, Any]] = []
        for key, value, ticket in zip(keys, values, tickets, strict=True):
            if value is None:
                tally.passed["tombstone"] += 1
                live.append((key, None, ticket, None))
                continue
            try:
                if splits:
                    body, content = value, codec.split(key, value)
                else:
                    body, content = codec.read(value, self.joins_tags)
                live.append((key, body, ticket, content))
            except Unreadable as error:
                dead.append(DeadLetter(key, value, ticket, *error.args))
                tally.dead[dead[-1].reason] += 1
        return _unzip(live, 4)

    def flush(self) -> Cleaned:
        """Let every message go."""
        self._patience *= BACKOFF
        if self._tags:
            return self._cleaned(_unzip(self._tags.flush(), 3), [])
        self.streams.flush()
        return self._cleaned(self._delayed.take(), [])

    @property
    def patience(self) -> float | None:
        """The seconds of silence after which to flush. None if no message waits.

        For a delay it starts short, as a backfill's stamps say nothing of when more will come.
        It grows with each flush, up to a few of the slowest stream's periods.
        """
        for_rows = self._tags.patience() if self._tags else None
        if not (self._tags.ready if self._tags else self._delayed.keys):
            return for_rows
        period = max((held.period for held in self.streams.holding.values()), default=0)
        return max(for_rows or 0, min(self._patience, max(PATIENCE, PERIODS * period)))

    def periods(self) -> dict[str, float]:
        """The seconds between rows, for each stream of tags that has shown them."""
        joiners = self._tags.joiners if self._tags else {}
        return {name: period for name, j in joiners.items() if (period := j.assembler.period)}

    def route(self, key: Key, value: bytes | None) -> tuple[str, float | None]:
        """The name of a tag message's stream, and its event time. No state changes."""
        if self._splits:
            return self.codec.route(key, value or b"")
        try:
            content = self.codec.read(value or b"", lists=True)[1]
        except Unreadable:
            return "", None
        return self._tags.locate(key, content) if self._tags else ("", None)

    def snapshot(self, changed_only: bool = False) -> Iterator[tuple[str, bytes | None]]:
        """The state in named parts: an index, the streams, and held messages. None deletes one."""
        streams = self.streams.by_name
        if self._tags:
            self._tags.replay_format_1(False)
        parts = {STREAM + name for name in streams}
        if self.streams.delayed or self._delayed.keys or (self._tags and self._tags.ready):
            held = self._tags.held() if self._tags else self._delayed.state()
            yield HELD, archive.pack("held", 1, {"tags" if self._tags else "records": held})
            parts.add(HELD)
        if self._splits:
            yield self._codec_part, archive.pack("codec", 1, self.codec.state())
            parts.add(self._codec_part)
        gone, self._stored = self._stored - parts, parts
        for name, stream in streams.items():
            if stream.changed or not changed_only:
                tags = self._tags.state(name) if self._tags else None
                yield STREAM + name, archive.pack("stream", VERSION, [stream.state(), tags])
                stream.changed = False
        yield from ((name, None) for name in sorted(gone))
        seen = [(name, stream.seen) for name, stream in streams.items()]
        yield INDEX, archive.pack("streams", VERSION, [self.streams.clock, seen, VERSION])

    def restore(self, parts: Mapping[str, bytes]) -> None:
        """Carry on from a snapshot, under settings that may have changed."""
        if not parts:
            return
        index = archive.unpack("streams", VERSION, _part(parts, INDEX), [lambda old: [*old, 1]])
        self.streams.clock, seen, written_as = index
        if self._tags:
            self._tags.replay_format_1(written_as == 1)
        held = archive.unpack("held", 1, parts[HELD]) if HELD in parts else {}
        if held.get("records", {}).get("keys") if self._tags else held.get("tags"):
            raise UserError(STILL_WAITING)
        if self._codec_part in parts:
            self.codec.restore(archive.unpack("codec", 1, parts[self._codec_part]))
        self._delayed.restore(held.get("records", {}))
        for name, when in seen:
            state, tags = archive.unpack("stream", VERSION, _part(parts, STREAM + name), [_from_1])
            stream = self.streams.by_name[name] = Stream(name, self.settings, state)
            stream.seen = when
            if tags and self._tags:
                self._tags.restore(stream, tags)
            elif tags and tags["queue"]:
                raise UserError(STILL_WAITING)
            delayed = state.get("delayed")
            if delayed and ("tags" if self._tags else "records") in held:
                encode = self._tags.joiner(stream).encode if self._tags else self._delayed.encode
                self.streams.restore(stream, delayed, encode)
        if self._tags:
            self._tags.restore_held(held.get("tags", []))
        self._stored = set(parts) - {INDEX}


def _from_1(content: list[Any]) -> list[Any]:
    return [content[0] | {"presence": None}, content[1]]


def _part(parts: Mapping[str, bytes], name: str) -> bytes:
    if name not in parts:
        raise UserError(f"the stored state is cut short: it lacks its part {name or 'index'!r}")
    return parts[name]


def _unzip(rows: Sequence[tuple[Any, ...]], width: int) -> list[list[Any]]:
    return [list(map(itemgetter(at), rows)) for at in range(width)]
