"""Write judged readings: back into their messages, as added messages, or as whole rows."""

from collections.abc import Iterable, Iterator
from typing import Any

from streamfilter.base.verdicts import BY_SEVERITY
from streamfilter.codecs.cells import is_reading
from streamfilter.codecs.editing import Added, Codec, Edits, Path, dig, put
from streamfilter.codecs.gateways.grades import Grade, grade, regraded
from streamfilter.codecs.gateways.mapping import (
    STATUS_CODE,
    Reading,
    TagMapping,
    find,
    has_own_code,
    shared_code,
)
from streamfilter.codecs.quality import Quality, free_name
from streamfilter.config.settings import Settings
from streamfilter.config.settings.input import KEY, ONE_STREAM

INTEGERS = range(2, 10)  # OPC UA's types, from SByte to UInt64
SEVERITY = {status.name.lower(): rank for rank, status in enumerate(BY_SEVERITY)}


class TagWriter:
    def __init__(self, mapping: TagMapping, codec: Codec, settings: Settings) -> None:
        self.mapping, self.codec, self.settings = mapping, codec, settings
        self._loaded: tuple[Any, Any] = (None, None)

    def message(self, body: Any, readings: list[Reading]) -> Any:
        """The message gains a quality, as does each flagged entry of a batch."""
        listed = bool(readings[0].entry) and type(readings[0].entry[0]) is int  # a bare list
        edits: Edits = {}
        entries: dict[Path, list[Reading]] = {}
        for reading in readings:
            if reading.change:
                path = (*reading.entry, *reading.place)
                put(edits, path, reading.value)
                if reading.variant and reading.variant[1] != STATUS_CODE:
                    put(edits, (*path[:-1], reading.variant[0]), reading.variant[1])
                self._regrade(body, reading, edits)
            if reading.entry and (reading.finding or listed):
                entries.setdefault(reading.entry, []).append(reading)
        for entry, own in entries.items():
            put(edits, (*entry, self.codec.field), Added(summary(own)))
        return self.codec.write(body, edits, None if listed else summary(readings))

    def added(self, body: Any, like: Reading, estimate: Reading) -> Any:
        """A message in the shape of a tag's last one, with this estimate as its only reading."""
        path = (*like.entry, *like.place)
        content = self._pruned(self._load(body), path, estimate.stamp)
        estimate.entry = tuple(0 if type(step) is int else step for step in like.entry)
        estimate.place, estimate.change = like.place, (estimate.value,)
        return self.message(self.codec.dump(content, body), [estimate])

    def row(self, stream: str, readings: list[Reading], resting: dict[str, Any]) -> Any:
        """A flat record. `resting` has the values of tags that were not due."""
        cells = resting | {reading.tag: reading.value for reading in readings}
        record = {free_name("time", cells): readings[0].stamp}
        if (field := self.settings.input.stream) not in (None, ONE_STREAM):
            record[free_name("stream" if field == KEY else str(field), cells)] = stream
        record |= sorted(cells.items())
        record[free_name(self.settings.output.field, record)] = summary(readings)
        return self.codec.dump(record)

    def _load(self, body: Any) -> Any:
        if self._loaded[0] is not body:
            self._loaded = (body, self.codec.load(body))
        return self._loaded[1]

    def _regrade(self, body: Any, reading: Reading, edits: Edits) -> None:
        """An estimate must not pass for a good reading, nor be dropped as a bad one."""
        for place, code, new in self._codes(dig(self._load(body), reading.entry), reading):
            if new != code:
                put(edits, (*reading.entry, *place), new)
                if code is not None and reading.finding and "added" not in (reading.quality or ()):
                    reading.finding["source"] = code

    def _codes(self, entry: Any, reading: Reading) -> Iterator[tuple[Path, Any, Any]]:
        """The place of each code that speaks for the reading, with its old and its new value."""
        mapping, codes, estimated = self.mapping, self.mapping.codes, reading.value is not None
        holder = reading.place[: len(find(entry, mapping.fields)[0]) + 1] if mapping.fields else ()
        field = dig(entry, holder)
        own = has_own_code(field, mapping) or not mapping.fields
        implied = codes == "opcua" and mapping.node  # PubSub leaves out a good code

        place, code = shared_code(entry, mapping)
        bad = grade(code, codes) is Grade.BAD
        if (place or implied) and (estimated if bad else not own):  # other fields keep their values
            yield (
                place or mapping.shared_quality[:1],
                code,
                regraded(code if place else 0, codes, True),
            )

        place, code = find(field, mapping.quality) if own else ((), None)
        if place or (own and implied):
            key = place or ("StatusCode" if find(entry, mapping.node)[0] else "Status",)
            yield (*holder, *key), code, regraded(code if place else {}, codes, estimated)

    def _pruned(self, node: Any, path: Path, stamp: Any, in_fields: bool = False) -> Any:
        """A copy without the readings that lie off the path, and with a new time."""
        if not path:
            return None
        if type(node) is list:
            return [self._pruned(dig(node, path[:1]), path[1:], stamp)]
        copy = {} if in_fields or type(node) is not dict else dict(node)
        for time in self.mapping.time:
            if place := find(copy, (time,))[0]:
                copy[place[0]] = _with(copy[place[0]], place[1:], stamp)
        within = find(copy, self.mapping.fields)[0]
        step = str(path[0])
        copy[step] = self._pruned(dig(node, (step,)), path[1:], stamp, within == (step,))
        return copy


def conform(reading: Reading, last: Reading | None) -> None:
    """Give a new value the field's type and encoding. One with no number takes its tag's last."""
    if is_reading(reading.cell):
        reading.quoted = type(reading.cell) is str
    elif last:
        reading.quoted = last.quoted
        if reading.cell is None and last.place[: len(reading.place)] == reading.place:
            reading.place = last.place
        if reading.place == last.place:
            reading.variant = last.variant
    if reading.change and (value := reading.change[0]) is not None:
        value = round(value) if reading.variant and reading.variant[1] in INTEGERS else value
        reading.change = (str(value) if reading.quoted else value,)


def _with(node: Any, path: Path, value: Any) -> Any:
    return {**node, path[0]: _with(node[path[0]], path[1:], value)} if path else value


def summary(readings: Iterable[Reading]) -> Quality:
    """The gravest of the readings' rows, with their own findings."""
    gravest: Any = None
    sensors, anomaly = {}, False
    for reading in readings:
        row: Any = reading.quality
        if row is not gravest:
            anomaly |= row["anomaly"]
            if gravest is None or SEVERITY[row["status"]] > SEVERITY[gravest["status"]]:
                gravest = row
        if reading.finding:
            sensors[reading.tag] = reading.finding
    quality = {**gravest, "anomaly": anomaly, "sensors": sensors}
    if not sensors and quality["status"] == "repaired":  # another tag's fault
        quality["status"] = "ok"
    return quality
