"""Rows that come as records: flat or nested dicts, with a field for each sensor."""

from collections.abc import Container, Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
from msgspec import ValidationError, convert

from streamfilter.base.arrays import Codes, Mask
from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs.cells import LONGEST_NAME, Plain, label, numbers
from streamfilter.codecs.editing import Codec, Edits, dig, put
from streamfilter.codecs.flat_json.batch import ANYTHING, BLANK, NOTHING, READING, TEXT
from streamfilter.codecs.gateways.mapping import reports_changes
from streamfilter.codecs.quality import render, unjudged
from streamfilter.codecs.scanned import Scanned
from streamfilter.codecs.series import SeriesRecord, ShapedBatch
from streamfilter.codecs.stamps import StampReader, combined, joined
from streamfilter.config.settings.input import KEY, ONE_STREAM
from streamfilter.pipeline.batch import Batch
from streamfilter.pipeline.fields import AFTER_TEXT
from streamfilter.pipeline.stream import Stream
from streamfilter.pipeline.streams import Streams

Record = dict[str, Any]

FEWEST_IN_BULK = 10  # messages of a stream that repay the kernels' fixed cost


class RecordPipeline:
    def __init__(self, streams: Streams, codec: Codec) -> None:
        self.streams, self.settings, self.codec = streams, streams.settings, codec
        self.stamps = StampReader(self.settings.file.dates)
        self._on_change = reports_changes(self.settings)
        self._plain = not (streams.observer or self._on_change)

    def stream_of(self, key: bytes | str | None, record: Record) -> str:
        field = self.settings.input.stream
        if field is None or field == KEY:
            name = "" if key is None else label(key)
            return self._with_tag(name, record) if "tag" in record else name
        cell = record[field] if field in record else dig(record, field.split("."))
        if cell is None and field != ONE_STREAM:
            self.streams.note(
                "stream", f"Records without the field {field!r} (input.stream) form one stream."
            )
        return label(cell)

    def _with_tag(self, name: str, record: Record) -> str:
        """Different tags' values are never one sensor's, even if the format was left unset."""
        if "value" not in record:
            return name
        self.streams.note(
            "format",
            "The records have a tag and a value, so each tag is cleaned on its own. "
            "Set input.format to tags, and related tags will check each other.",
        )
        tag = label(record["tag"])
        return tag if name in ("", tag) else f"{name}/{tag}"

    def clean_one(self, stream: Stream | None, record: Record) -> Any:
        """What `clean` gives with no delay and no counts, skipping the steps with nothing to do."""
        if stream and (cells := self._routine_cells(stream, record)):
            row = stream.row
            row.times[0] = self.stamps.of_record(record, stream.fields.stamps)
            stream.presence.add(row.values, row.times)
            verdicts = stream.filter.process(row)
            qualities, edits = render(verdicts, stream.filter.sensors, cells, self.settings)
            return self.codec.write(record, edits.get(0), qualities[0])
        bodies = [record]
        self.clean(stream, (0,), bodies, (record,))
        return bodies[0]

    def _routine_cells(self, stream: Stream, record: Record) -> Any:
        """The readings, if the stream has nothing to learn from them. They go into its `row`."""
        fields, presence = stream.fields, stream.presence
        if (
            self._plain
            and not stream.maintenance.fields
            and presence.all_recur
            and presence.rows + 1 < presence.review_at
            and not fields.paths
            and len(fields.sensors) == len(stream.columns)
            and (fields.settled.issuperset(record) or fields.knows(record))
        ):
            try:
                stream.row.values[0] = cells = convert((stream.pick(record),), Plain).cells
            except (KeyError, ValidationError, OverflowError):
                return None
            return cells
        return None

    def clean(
        self,
        stream: Stream | None,
        places: Sequence[int],
        bodies: list[Any],
        contents: Sequence[Record] | Scanned,
    ) -> None:
        """Replace the bodies of a stream's next records, which lie at these places."""
        if stream is None:
            for at in places:
                bodies[at] = self.codec.write(bodies[at], None, unjudged("streams"))
            return
        self.streams.clean(stream, places, self.decode, bodies, contents)

    def decode(
        self, stream: Stream, places: Sequence[int], bodies: list[Any], contents: Any
    ) -> Batch:
        if isinstance(contents, Scanned):
            if batch := self._decode_flat(stream, places, bodies, contents):
                return batch
            if type(contents) is ShapedBatch:
                contents = {at: contents.record(at) for at in places}
            else:
                contents = {at: self.codec.load(bodies[at]) for at in places}
        fields, records = stream.fields, [contents[at] for at in places]
        known = all(map(fields.settled.issuperset, records))
        flat, crowded = (records, None) if known else self._learn(stream, records)
        sensors, pick = stream.filter.sensors, stream.pick
        cells: list[Any] = []
        for record in flat:
            try:
                cells += pick(record)
            except KeyError:
                cells += map(record.get, sensors)

        def encode(stream: Stream, batch: Batch, verdicts: Verdicts) -> None:
            own = map(bodies.__getitem__, places)
            written = self.write(stream, batch, verdicts, own, records, cells)
            for at, body in zip(places, written, strict=True):
                bodies[at] = body

        silent = stamps = None
        if self._on_change:
            silent = np.array([[name not in record for name in sensors] for record in flat], bool)
        if self.streams.observer:
            stamps = joined([[record.get(name) for record in flat] for name in fields.stamps])
        times = self.stamps.of_records(flat, fields.stamps)
        readings = numbers(cells, (len(flat), len(sensors)))
        grades = None
        if type(records[0]) is SeriesRecord:
            grades = _grades(records, sensors)
            flat = [r | r.others for r in records] if stream.maintenance.fields else flat
        switches = stream.maintenance.switches(
            lambda name: (record.get(name) for record in flat), hold=silent is not None
        )
        batch = stream.batch(
            encode, places, times, stamps, *readings, silent, grades, switches=switches
        )
        batch.crowded = crowded
        return batch

    def write(
        self,
        stream: Stream,
        batch: Batch,
        verdicts: Verdicts,
        bodies: Iterable[Any],
        records: Sequence[Record],
        cells: Sequence[Any],
    ) -> list[Any]:
        """The cleaned bodies. `cells` has the sensors' readings, row after row."""
        qualities, edits = render(verdicts, batch.sensors, cells, self.settings)
        if paths := stream.fields.paths:
            edits = {row: _nested(new, records[row], paths) for row, new in edits.items()}
        for row in () if batch.crowded is None else np.flatnonzero(batch.crowded):
            qualities[row]["skipped"] = "sensors"
        return list(map(self.codec.write, bodies, map(edits.get, count()), qualities))

    def _decode_flat(
        self, stream: Stream, places: Sequence[int], bodies: list[Any], flat: Scanned
    ) -> Batch | None:
        """In bulk, if the stream has nothing to learn from these messages."""
        rows, sensors, names = np.array(places), stream.filter.sensors, stream.fields.stamps
        if stream.maintenance.fields:
            return None
        if stream.fields.paths or len(rows) < max(FEWEST_IN_BULK, len(flat.keys) // 200):
            return None
        columns = np.array([stream.columns.get(key, -1) for key in flat.keys])
        allowed = np.array([_allowed(stream, key) for key in flat.keys])
        if (values := flat.gather(rows, columns, allowed, len(sensors))) is None:
            return None

        def encode(stream: Stream, batch: Batch, verdicts: Verdicts) -> None:
            for at, body in zip(
                places, flat.write(rows, columns, sensors, values, verdicts), strict=True
            ):
                bodies[at] = body

        times = combined([flat.times(name)[rows] for name in names], len(rows))
        shown = names if self.streams.observer else ()
        stamps = joined([list(map(flat.cells(name).__getitem__, places)) for name in shown])
        silent = flat.absent(rows, columns, values) if self._on_change else None
        return stream.batch(encode, places, times, stamps, values, silent=silent)

    def _learn(self, stream: Stream, records: Sequence[Record]) -> tuple[list[Record], Mask | None]:
        """The records flattened, and the rows with too many sensors."""
        fields, flat, crowded = stream.fields, list(records), None
        for row, record in enumerate(records):
            if fields.knows(record):
                continue
            cells = flat[row] = flatten(record, fields.settled)
            if fields.knows(cells):
                continue
            for name in stream.learn(row, cells.items()):
                if name not in record and (path := _path(record, name)):
                    fields.paths[name] = path
            if fields.overflowed:
                crowded = np.zeros(len(records), bool) if crowded is None else crowded
                crowded[row] = True
                self.streams.note_overflow()
        if stream.starts:
            stream.widen()
        return flat, crowded


def _grades(records: Sequence[Any], sensors: Sequence[str]) -> Codes | None:
    if not any(record.grades for record in records):
        return None
    return np.array([[r.grades.get(name, 0) for name in sensors] for r in records], np.uint8)


def _allowed(stream: Stream, key: str) -> int:
    """The kinds of value from which the stream would learn nothing about this field."""
    fields = stream.fields
    if key in fields.settled:
        return READING if key in fields.sensors else ANYTHING
    if key in stream.columns or not fields.needed.get(key):
        return NOTHING
    return TEXT if fields.needed[key] == AFTER_TEXT else BLANK


def flatten(record: Record, settled: Container[str] = ()) -> Record:
    """Cells under their dotted names. An object where a sensor's number belongs is a cell."""
    return _flatten(record, "", settled, {})


def _flatten(node: Record, prefix: str, settled: Container[str], flat: Record) -> Record:
    for key, cell in node.items():
        name = f"{prefix}{key}"
        if type(cell) is dict and name not in settled and len(name) < LONGEST_NAME:
            _flatten(cell, f"{name}.", settled, flat)
        else:
            flat[name] = cell
    return flat


def _path(node: Any, name: str) -> tuple[Any, ...] | None:
    """The keys that lead to a dotted name."""
    if name in node:
        return (name,)
    for key, cell in node.items():
        if str(key) == name:
            return (key,)
        within = type(cell) is dict and name.startswith(f"{key}.")
        if within and (rest := _path(cell, name[len(str(key)) + 1 :])):
            return (key, *rest)
    return None


def _nested(values: dict[str, Any], record: Record, paths: dict[str, tuple[str, ...]]) -> Edits:
    edits: Edits = {}
    for name, value in values.items():
        path = (name,) if name in record else paths.get(name, (name,))
        if _has_room(record, path):
            put(edits, path, value)
    return edits


def _has_room(node: Any, path: tuple[str, ...]) -> bool:
    """Whether a value can go at the path without replacing one of its parents."""
    for step in path[:-1]:
        node = node.get(step)
        if type(node) is not dict:
            return node is None
    return True
