"""Rows that come as records: flat or nested dicts, with a field for each sensor."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from streamfilter.base.arrays import Floats, Mask
from streamfilter.codecs import quality as output
from streamfilter.codecs.cells import LONGEST_NAME, label, numbers
from streamfilter.codecs.editing import Edits, dig, put
from streamfilter.codecs.quality import Quality
from streamfilter.codecs.stamps import StampReader
from streamfilter.config.settings.input import KEY, ONE_STREAM
from streamfilter.pipeline.stream import Stream
from streamfilter.pipeline.streams import Streams

Record = dict[str, Any]
Judged = tuple[list[Quality], dict[int, Edits]]


class RecordPipeline:
    def __init__(self, streams: Streams) -> None:
        self.streams, self.settings = streams, streams.settings
        self.clock = StampReader(self.settings.file.dates)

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

    def judge(self, stream: Stream | None, records: Sequence[Record]) -> Judged:
        """The quality of each of a stream's next records, and the changes to make, by row."""
        if stream is None:
            return [output.unjudged("streams") for _ in records], {}
        known = all(map(stream.fields.settled.issuperset, records))
        flat, since, crowded = (records, {}, []) if known else self._learn(stream, records)
        sensors, pick = stream.filter.sensors, stream.pick
        cells: list[Any] = []
        for record in flat:
            try:
                cells += pick(record)
            except KeyError:
                cells += map(record.get, sensors)
        values, unreadable = numbers(cells, (len(flat), len(sensors)))
        times = silence = None
        if self.streams.observer or self.settings.input.on_change:
            times, silence = self._timing(stream, flat)
        verdicts, _ = self.streams.judge(stream, values, since, unreadable, silence)
        self.streams.record(stream, times, values, verdicts)

        qualities, edits = output.annotate(verdicts, sensors, cells, self.settings)
        if paths := stream.fields.paths:
            edits = {row: _nested(new, records[row], paths) for row, new in edits.items()}
        for row in crowded:
            qualities[row]["skipped"] = "sensors"
        return qualities, edits

    def _learn(
        self, stream: Stream, records: Sequence[Record]
    ) -> tuple[Sequence[Record], dict[str, int], list[int]]:
        """The records flattened, the rows where sensors start, and the rows with too many."""
        fields = stream.fields
        since: dict[str, int] = {}
        crowded: list[int] = []
        flat = list(records)
        for row, record in enumerate(records):
            if fields.knows(record):
                continue
            cells = flat[row] = flatten(record, fields.settled)
            if fields.knows(cells):
                continue
            for name in stream.learn(cells.items()):
                since[name] = row
                if name not in record and (path := _path(record, name)):
                    fields.paths[name] = path
            if fields.overflowed:
                crowded.append(row)
                self.streams.note_overflow()
        if since:
            self.streams.widen(stream)
        return flat, since, crowded

    def _timing(
        self, stream: Stream, flat: Sequence[Record]
    ) -> tuple[list[Any], tuple[Mask, Floats] | None]:
        """The records' time stamps, and their silence if the source reports by exception."""
        field = stream.fields.time() or ""
        stamps = [record.get(field) for record in flat]
        if not self.settings.input.on_change:
            return stamps, None
        silent = [[name not in record for name in stream.columns] for record in flat]
        times = np.array([self.clock.seconds(stamp) for stamp in stamps], float)
        return stamps, (np.array(silent, bool), times)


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
