"""Each line is a row of its series' stream."""

from collections.abc import Iterable, Sequence
from itertools import chain, filterfalse
from typing import Any

import numpy as np
from msgspec import Struct, convert

from streamfilter.codecs.editing import Edits, check_size
from streamfilter.codecs.gateways.grades import STATUS_TEXT, Grade, grade, regraded
from streamfilter.codecs.influx import lines, scanning
from streamfilter.codecs.influx.lines import Point
from streamfilter.codecs.quality import OF_A_ROW, OF_A_SENSOR, Quality, free_name
from streamfilter.codecs.series import TIME, Piece, SeriesCodec, SeriesRecord, ShapedBatch, Shapes
from streamfilter.config.settings import Settings

MOST_FIELDS = 500_000  # of all series, whose streams and types are remembered
STATUS = "Quality"  # the field in which Telegraf's OPC UA inputs put their status


class Series(Struct, eq=False):
    """Its numeric fields, each with its stream and the suffix that gives its type."""

    streams: dict[str, str] = {}
    suffixes: dict[str, bytes] = {}
    stamp: bytes = b""  # of the last line written
    written: dict[str, bytes] = {}  # the fields of the lines with that stamp


class Layout(Struct, eq=False):
    """What lines have in common if they differ only in their numbers."""

    stream: str
    slots: list[str | None]
    others: dict[str, Any]
    places: dict[str, int]
    suffixes: dict[str, bytes]  # of the line's own numbers
    source: Series
    field: str
    again: bytes
    status: str | None  # the source's, if it is bad


class Line(Struct, gc=False):
    text: bytes
    start: int
    stop: int
    layout: Layout


class InfluxCodec(SeriesCodec):
    types = Line, Layout, Series

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._series: dict[str, Series] = {}
        self._remembered = 0

    def split(self, key: bytes | None, value: bytes) -> list[Piece]:
        check_size(value, self.settings.limits)
        found = list(lines.points(value))
        return [self._piece(each) if isinstance(each, Point) else Piece(each) for each in found]

    def _piece(self, point: Point) -> Piece:
        marks = ((name, lines.suffix(value)) for name, value in point.fields.items())
        suffixes = {name: mark for name, mark in marks if mark is not None}
        field, again, verdicts = free_names(point.fields, self.field)
        slots = [None if name == TIME or name in verdicts else name for name in suffixes]
        if not (names := list(filter(None, slots))):
            return Piece(point.text, skipped="no_readings")
        record = SeriesRecord({TIME: point.stamp and int(float(point.stamp))})
        record |= {name: float(point.fields[name].rstrip(b"iu")) for name in names}
        record.stream, known = self._stream(series_name(point), {n: suffixes[n] for n in names})
        record.others = {n: lines.word(v) for n, v in point.fields.items() if n not in suffixes}
        status = str(record.others.get(STATUS))
        opinion = grade(status, "plain") if STATUS_TEXT.search(status) else None
        record.grades = dict.fromkeys(names, opinion) if opinion else {}
        places = {name: at for at, name in enumerate(point.fields)}
        bad = status if opinion is Grade.BAD else None
        layout = Layout(
            record.stream, [TIME, *slots], record.others, places, suffixes, known, field, again, bad
        )
        return Piece(Line(point.text, point.start, point.stop, layout), record)

    def _stream(self, series: str, suffixes: dict[str, bytes]) -> tuple[str, Series]:
        """Fields that never share a line are streams apart.

        Else each line would gain estimates of the others' readings, and overwrite them in InfluxDB.
        """
        known = self._series.get(series) or Series()
        stream = next(filter(None, map(known.streams.get, suffixes)), None)
        stream = stream or (f"{series} {next(iter(suffixes))}" if known.streams else series)
        for name in filterfalse(known.streams.__contains__, suffixes):
            if self._remembered < MOST_FIELDS:
                known.streams[name], known.suffixes[name] = stream, suffixes[name]
                self._series[series], self._remembered = known, self._remembered + 1
        return stream, known

    def scan(self, keys: Sequence[Any], values: Sequence[Any]) -> ShapedBatch | None:
        if not self._all_fit(values):
            return None
        parts = [value.splitlines(keepends=True) for value in values]
        values = list(chain.from_iterable(parts))
        found = Shapes.room_for(values)
        fields, long = np.empty((len(values), 2), int), np.empty((len(found.data) // 3, 3), int)
        if (count := scanning.scan(found, fields, long)) < 0:
            return None
        if not (layouts := self._layouts_of(found.each(), [None] * len(values), values)):
            return None
        data, (slots, starts, stops) = found.data.tobytes(), long[:count].T
        spans = [data[a:b] for a, b in zip(starts.tolist(), stops.tolist(), strict=True)]
        found.numbers[slots] = np.fromiter(map(float, spans), float, count)
        bodies = list(map(Line, values, *fields.T.tolist(), layouts))
        batch = ShapedBatch(self, bodies, layouts, found)
        batch.counts = list(map(len, parts)) if len(parts) < len(values) else None
        return batch

    def write(self, body: Line, edits: Edits | None, quality: Any) -> bytes:
        text, layout = body.text, body.layout
        fields = text[body.start : body.stop]
        if sent := _sent_earlier(layout, text[body.stop :].strip()):
            edits = edits and {name: new for name, new in edits.items() if name not in sent}
            others = {name: found for name, found in quality["sensors"].items() if name not in sent}
            quality = quality | {"sensors": others}
        if edits:
            new = {
                name: None if value is None else lines.written(value, _suffix(layout, name))
                for name, value in edits.items()
            }
            if layout.status and any(new.values()):
                new[STATUS] = lines.quoted(regraded(layout.status, "opcua", True))
                _keep_source(quality, edits, layout.status)
            fields = lines.edited(fields, layout.places, new)
        verdict = lines.verdict_fields(quality, layout.field, layout.again)
        return lines.joined(text[: body.start], fields, verdict, text[body.stop :])

    def state(self) -> Any:
        return self._series

    def restore(self, state: Any) -> None:
        self._series, self._layouts = convert(state, dict[str, Series]), {}
        self._remembered = sum(len(series.streams) for series in self._series.values())


def series_name(point: Point) -> str:
    return ",".join([point.measurement, *map("=".join, sorted(point.tags.items()))])


def free_names(fields: Iterable[str], field: str) -> tuple[str, bytes, set[str]]:
    """Names for our verdict that overwrite no earlier one, and the fields of those."""
    dotted = {name: name.rpartition(".") for name in fields if "." in name}
    free = free_name(field, {head for head, _, word in dotted.values() if word in OF_A_ROW})
    if free == field:
        return field, b"", set()
    words = {*OF_A_ROW, *OF_A_SENSOR, "code"}
    earlier = {name for name, parts in dotted.items() if parts[2].rstrip("_0123456789") in words}
    return free, free.removeprefix(field).encode(), earlier


def _sent_earlier(layout: Layout, stamp: bytes) -> set[str] | None:
    """Note a line, and name the fields that only earlier lines of its point had.

    They are no gaps: InfluxDB merges a point's lines, so an estimate would overwrite the reading.
    """
    series = layout.source
    if not stamp or stamp != series.stamp:
        series.stamp, series.written = stamp, layout.suffixes
        return None
    series.written = series.written | layout.suffixes
    return series.written.keys() - layout.suffixes.keys()


def _suffix(layout: Layout, name: str) -> bytes:
    own = layout.suffixes.get(name)
    return layout.source.suffixes.get(name, b"") if own is None else own


def _keep_source(quality: Quality, names: Iterable[str], status: str) -> None:
    for name in names:
        quality["sensors"][name]["source"] = status
