"""Each edge node and each device is a stream. Its birth names its metrics."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from google.protobuf.message import DecodeError
from msgspec import Struct

from streamfilter.codecs.cells import label
from streamfilter.codecs.editing import Edits, Unreadable, check_size
from streamfilter.codecs.gateways.grades import Grade
from streamfilter.codecs.quality import free_name
from streamfilter.codecs.series import TIME, Piece, SeriesCodec, SeriesRecord, ShapedBatch, Shapes
from streamfilter.codecs.sparkplug import payload, scanning, writing
from streamfilter.codecs.sparkplug.payload import INTEGERS, NUMBERS, Metric, Payload
from streamfilter.codecs.sparkplug.topics import Topic, topic_of
from streamfilter.codecs.wire import delimited
from streamfilter.config.settings import Settings

NO_SENSOR = re.compile(rf"(bdSeq|{TIME})$|(Node Control|Device Control|Properties)/")
UNTYPED = {"float_value": payload.FLOAT, "double_value": payload.DOUBLE}
WORDS = payload.BOOLEAN, payload.STRING
GRADES = {payload.GOOD: Grade.GOOD, payload.STALE: Grade.UNCERTAIN}
HEAD_START = {"NBIRTH": 0.2, "DBIRTH": 0.1}  # ms, so that births go before data of the same stamp
BIRTHS_A_STREAM = 10  # of limits.streams


class Birth(Struct, eq=False):
    field: str  # the folder of our own metrics
    names: dict[int, str] = {}  # by alias
    aliases: dict[str, int] = {}
    datatypes: dict[str, int] = {}
    session: int | None = None  # a node's bdSeq
    stamp: int = 0


class Layout(Struct, eq=False):
    """What messages have in common if they differ only in their numbers."""

    stream: str
    slots: list[str | None]  # the stamp, and then each metric
    datatypes: list[int]  # of the same
    places: dict[str, int]  # of the sensors among the metrics
    others: dict[str, Any]
    source: Birth


class Row(Struct, gc=False):
    data: bytes  # a payload, or a piece of one
    stamp: int
    layout: Layout


class Named(NamedTuple):
    data: bytes
    metric: Any
    name: str | None  # None unless it is a sensor's present reading
    datatype: int
    other: str | None = None  # the name of text or a boolean


class SparkplugCodec(SeriesCodec):
    crosses_partitions, types = True, (Row, Layout, Birth)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._births: dict[str, Birth] = {}  # by stream, the oldest first

    def split(self, key: bytes | None, value: bytes) -> list[Piece]:
        check_size(value, self.settings.limits)
        topic = topic_of(key)
        if topic.kind in ("STATE", "NCMD", "DCMD"):
            return [Piece(value)]
        try:
            message = Payload.FromString(value)
            metrics = list(map(Metric.FromString, message.metrics))
        except DecodeError:
            raise Unreadable("malformed", "it is not a Sparkplug B payload") from None
        if topic.kind.endswith("DEATH"):
            self._note_death(topic, metrics)
            return [Piece(value)]
        if born := topic.kind.endswith("BIRTH"):
            self._note_birth(topic, metrics, message.timestamp)
        birth = self._births.get(topic.stream) or Birth(self.field)
        named = [_named(*pair, birth) for pair in zip(message.metrics, metrics, strict=True)]
        names = [each.name for each in named if each.name]
        nameless = any(not m.name and m.alias not in birth.names for m in metrics)
        judged = born or names or any(each.other for each in named)
        skipped = "no_birth" if nameless else None if judged else "no_readings"
        if not judged:
            return [Piece(value, skipped=skipped)]
        if len(set(names)) == len(names):
            return [Piece(*_row(value, named, message.timestamp, topic, birth), skipped)]
        message.ClearField("metrics")
        pieces = [Piece(message.SerializeToString(), skipped=skipped)]
        for layer in _layers(named):
            data = b"".join(delimited(2, each.data) for each in layer)
            pieces.append(Piece(*_row(data, layer, message.timestamp, topic, birth)))
        return pieces

    def _note_birth(self, topic: Topic, metrics: list[Any], stamp: int) -> None:
        if topic.kind == "NBIRTH":  # its devices are born again after it
            self._forget(topic.node, before=stamp)
        names = [label(metric.name) for metric in metrics]
        folders = {name.rpartition("/")[0] for name in names}
        birth = Birth(free_name(self.field, folders), session=_session(metrics), stamp=stamp)
        for name, metric in zip(names, metrics, strict=True):
            birth.datatypes[name] = metric.datatype
            if metric.HasField("alias"):
                birth.names[metric.alias], birth.aliases[name] = name, metric.alias
        self._births.pop(topic.stream, None)
        self._births[topic.stream] = birth
        if len(self._births) > BIRTHS_A_STREAM * self.settings.limits.streams:
            del self._births[next(iter(self._births))]
        self._layouts = {}

    def _note_death(self, topic: Topic, metrics: list[Any]) -> None:
        """The next birth may give other aliases. The will of an earlier session does not count."""
        birth = self._births.get(topic.stream)
        if topic.kind == "NDEATH" and birth and birth.session == _session(metrics):
            self._forget(topic.node)
        elif topic.kind == "DDEATH":
            self._births.pop(topic.stream, None)
        self._layouts = {}

    def _forget(self, node: str, before: float = np.inf) -> None:
        if node in self._births:
            for name in [name for name in self._births if f"{name}/".startswith(f"{node}/")]:
                if self._births[name].stamp < before:
                    del self._births[name]

    def scan(self, keys: Sequence[Any], values: Sequence[Any]) -> ShapedBatch | None:
        try:
            data_only = all(topic_of(key).kind.endswith("DATA") for key in set(keys))
        except Unreadable:
            return None
        if not data_only or not self._all_fit(values):
            return None
        found = Shapes.room_for(values)
        if not scanning.scan(found, whole := np.empty(len(found.numbers), bool)):
            return None
        shapes = list(zip(keys, found.each(), strict=True))
        if not (layouts := self._layouts_of(shapes, keys, values)):
            return None
        if len(at := np.flatnonzero(whole[: found.firsts[-1]])):
            typed = {layout: np.array(layout.datatypes) for layout in set(layouts)}
            datatypes = np.concatenate(list(map(typed.__getitem__, layouts)))[at]
            found.numbers[at] = _signed(found.numbers[at], datatypes)
        stamps = np.nan_to_num(found.numbers[found.firsts[:-1]]).astype(np.uint64).tolist()
        return ShapedBatch(self, list(map(Row, values, stamps, layouts)), layouts, found)

    def write(self, body: Row, edits: Edits | None, quality: Any) -> bytes:
        data, layout, birth = body.data, body.layout, body.layout.source
        if findings := quality["sensors"]:
            message, edits = Payload.FromString(data), edits or {}
            metrics = message.metrics
            for name, finding in findings.items():
                if (at := layout.places.get(name)) is not None:
                    metric, datatype = Metric.FromString(metrics[at]), layout.datatypes[at + 1]
                elif name in edits and (datatype := birth.datatypes.get(name, 0)) in NUMBERS:
                    metric, at = _unreported(name, body.stamp, birth), len(metrics)
                    metrics.append(b"")
                else:
                    continue
                if name in edits:
                    finding["source"] = writing.replace(metric, edits[name], datatype)
                writing.add_finding(metric, finding, birth.field)
                metrics[at] = metric.SerializeToString()
            data = message.SerializeToString()
        return data + writing.row_metrics(quality, birth.field, body.stamp)

    def route(self, key: bytes | None, value: bytes) -> tuple[str, float | None]:
        """A will is stamped when its node connects, so a death has no time."""
        try:
            topic = topic_of(key)
            stamp = topic.kind.endswith(("BIRTH", "DATA")) and Payload.FromString(value).timestamp
        except (Unreadable, DecodeError):
            return "", None
        return topic.node, (stamp - HEAD_START.get(topic.kind, 0)) / 1000 if stamp else None

    def state(self) -> Any:
        return msgspec.to_builtins(self._births)

    def restore(self, state: Any) -> None:
        self._births, self._layouts = msgspec.convert(state, dict[str, Birth]), {}


def _session(metrics: list[Any]) -> int | None:
    return next((m.long_value or m.int_value for m in metrics if m.name == b"bdSeq"), None)


def _named(data: bytes, metric: Any, birth: Birth) -> Named:
    name = label(metric.name) or (metric.HasField("alias") and birth.names.get(metric.alias)) or ""
    datatype = (
        birth.datatypes.get(name) or metric.datatype or UNTYPED.get(metric.WhichOneof("value"), 0)
    )
    present = name if name and not metric.is_historical and not NO_SENSOR.match(name) else None
    if datatype in NUMBERS:
        return Named(data, metric, present, datatype)
    return Named(data, metric, None, datatype, present if datatype in WORDS else None)


def _layers(named: list[Named]) -> Iterator[list[Named]]:
    """Several samples of a metric make as many rows, in the order of their stamps."""
    layer, seen = list[Named](), set[str | None]()
    for each in sorted(named, key=lambda each: each.metric.timestamp):
        if each.name and each.name in seen:
            yield layer
            layer, seen = [], set()
        layer.append(each)
        seen.add(each.name)
    yield layer


def _row(
    data: bytes, named: list[Named], sent: int, topic: Topic, birth: Birth
) -> tuple[Row, SeriesRecord]:
    stamp = min(int(float(max((e.metric.timestamp for e in named), default=0) or sent)), 2**63)
    record = SeriesRecord({TIME: stamp or None})
    record.stream, record.grades, record.others = topic.stream, {}, {}
    for _, metric, name, datatype, other in named:
        if other:
            record.others[other] = label(metric.string_value) or metric.boolean_value
        if name:
            record[name] = payload.number(metric, datatype)
            if metric.HasField("properties") and (code := payload.quality_property(metric)):
                opinion = GRADES.get(code.int_value or code.long_value, Grade.BAD)
                record.grades |= {name: opinion} if opinion else {}
    slots, datatypes = [TIME, *(e.name for e in named)], [0, *(e.datatype for e in named)]
    places = {each.name: at for at, each in enumerate(named) if each.name}
    return Row(
        data, stamp, Layout(topic.stream, slots, datatypes, places, record.others, birth)
    ), record


def _unreported(name: str, stamp: int, birth: Birth) -> Any:
    """A metric for the estimate of one that the message lacks."""
    metric = Metric(timestamp=stamp or None, datatype=birth.datatypes[name])
    if (alias := birth.aliases.get(name)) is None:
        metric.name = name.encode()
    else:
        metric.alias = alias
    return metric


def _signed(bits: np.ndarray, datatypes: np.ndarray) -> np.ndarray:
    """As `payload.number` does. The bits come as a signed 64-bit number."""
    for datatype in np.unique(datatypes).tolist():
        own = datatypes == datatype
        if datatype != payload.INT64:
            lowest, count = map(float, INTEGERS.get(datatype, INTEGERS[payload.UINT64]))
            bits[own] = (bits[own] - lowest) % count + lowest
    return bits
