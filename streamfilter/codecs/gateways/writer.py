"""Write judged readings: back into their messages, as added messages, or as whole rows."""

from collections.abc import Iterable
from typing import Any

from streamfilter.base.verdicts import BY_SEVERITY
from streamfilter.codecs.editing import Added, Codec, Edits, Path, dig, put
from streamfilter.codecs.gateways.grades import Grade, for_an_estimate
from streamfilter.codecs.gateways.mapping import Reading, TagMapping, find
from streamfilter.codecs.quality import Quality, free_name
from streamfilter.config.settings import Settings
from streamfilter.config.settings.input import KEY, ONE_STREAM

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
                put(edits, (*reading.entry, *reading.place), reading.value)
                if reading.finding and reading.grade is Grade.BAD and reading.value is not None:
                    self._regrade(body, reading, reading.finding, edits)
            if reading.entry and (reading.finding or listed):
                entries.setdefault(reading.entry, []).append(reading)
        for path, own in entries.items():
            put(edits, (*path, self.codec.field), Added(summary(own)))
        return self.codec.write(body, edits, None if listed else summary(readings))

    def added(self, body: Any, like: Reading, estimate: Reading) -> Any:
        """A message in the shape of a tag's last one, with this estimate as its only reading."""
        path = (*like.entry, *like.place)
        content = self._pruned(self._load(body), path, estimate.stamp)
        estimate.entry = tuple(0 if type(step) is int else step for step in like.entry)
        estimate.place, estimate.grade = like.place, like.grade
        return self.message(self.codec.dump(content), [estimate])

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

    def _regrade(self, body: Any, reading: Reading, finding: Quality, edits: Edits) -> None:
        """Consumers drop a value that is marked bad, so mark it as a substitute where we can."""
        holder = (*reading.entry, *reading.place[: 2 if self.mapping.fields else 0])
        node = dig(self._load(body), holder)
        place, code = find(node, self.mapping.quality) if type(node) is dict else ((), None)
        if (substitute := for_an_estimate(code, self.mapping.codes)) is not None:
            put(edits, (*holder, *place), substitute)
            finding["source"] = code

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
