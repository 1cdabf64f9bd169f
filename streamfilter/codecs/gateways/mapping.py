"""Where a message keeps its tags, values, times and quality codes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from streamfilter.codecs.cells import LONGEST_NAME, label
from streamfilter.codecs.editing import Path, dig
from streamfilter.codecs.gateways.grades import Grade, grade
from streamfilter.codecs.quality import Quality
from streamfilter.codecs.stamps import StampReader
from streamfilter.config.settings import Settings
from streamfilter.config.settings.input import KEY, ONE_STREAM

Scopes = tuple[dict[str, Any], ...]  # an object, and then those around it


class TagMapping(NamedTuple):
    """Each entry lists dotted paths, of which the first that exists counts.

    Names and times are also looked for in the objects around a reading.
    """

    items: tuple[str, ...] = ()  # a list of entries; without it the message is the entry
    tag: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()  # in place of `tag`: an object whose keys are tags
    series: tuple[str, ...] = ()  # all of these go before a tag's name
    value: tuple[str, ...] = ()  # the last is where an absent one would be
    time: tuple[str, ...] = ()
    quality: tuple[str, ...] = ()
    doubt: tuple[str, ...] = ()  # any of these, if true, makes a reading uncertain
    codes: str = "plain"
    on_change: bool = False


PRESETS = {
    "tags": TagMapping(
        tag=("tag", KEY), value=("value",), time=("time", "timestamp", "ts"), quality=("quality",)
    ),
    "kepware": TagMapping(
        items=("values",),
        tag=("id",),
        value=("v",),
        time=("t", "timestamp"),
        quality=("q",),
        codes="opcda",
        on_change=True,
    ),
    "telegraf": TagMapping(
        items=("metrics",), fields=("fields",), series=("name", "tags"), time=("timestamp",)
    ),
    "opcua": TagMapping(
        items=("Messages",),
        fields=("Payload",),
        series=("PublisherId", "DataSetWriterId"),
        value=("Value.Body", "Body", "Value"),
        time=("SourceTimestamp", "ServerTimestamp", "Timestamp"),
        quality=("Status", "StatusCode"),
        codes="opcua",
        on_change=True,
    ),
    "pi": TagMapping(
        items=("Items", "Value"),
        tag=("Path", "Name", "WebId", KEY),
        value=("Value",),
        time=("Timestamp",),
        quality=("Good",),
        doubt=("Questionable", "Substituted"),
        on_change=True,
    ),
}


def mapping_of(settings: Settings) -> TagMapping | None:
    """The format's preset, with the settings laid over it. None where messages are rows."""
    given = settings.input
    if given.format == "json" and not (given.tag or given.fields):
        return None
    paths = ("items", "tag", "fields", "value", "time", "quality")
    changes: dict[str, Any] = {key: (path,) for key in paths if (path := getattr(given, key))}
    for key in ("series", "codes", "on_change"):
        if getattr(given, key) is not None:
            changes[key] = getattr(given, key)
    if given.tag:
        changes["fields"] = ()
    return PRESETS.get(given.format, PRESETS["tags"])._replace(**changes)


class Reading(Struct, array_like=True, gc=False):
    tag: str
    cell: Any
    stamp: Any  # the time as it was written
    time: float | None
    grade: Grade | None  # None if the source's code was not understood
    entry: tuple[str | int, ...] = ()  # the path of its entry in the message
    place: tuple[str, ...] = ()  # the path of its value in that entry
    message: int = 0  # the number of its message in the stream
    quality: Quality | None = None  # its row's, once that is closed
    finding: Quality | None = None  # its own, if it is flagged
    change: tuple[Any, ...] = ()  # the new value, if there is one

    @property
    def value(self) -> Any:
        return self.change[0] if self.change else self.cell


class TagReader:
    """Finds the readings in a message."""

    def __init__(self, mapping: TagMapping, settings: Settings) -> None:
        self.mapping = mapping
        self.clock = StampReader(settings.file.dates)
        stream = settings.input.stream
        self._stream = () if stream in (None, ONE_STREAM) else (str(stream),)

    def stream_of(self, key: Any, content: Any) -> str:
        """A message belongs to the stream of its first entry."""
        if not self._stream:
            return ""
        scopes = next(self._entries(content, (), ()), ((), ()))[1]
        return label(_nearest(scopes, self._stream, key))

    def readings(self, key: Any, content: Any) -> list[Reading]:
        mapping, found = self.mapping, []
        for path, scopes in self._entries(content, (), ()):
            prefix = _prefix(scopes, mapping.series) if mapping.series else ""
            if not mapping.fields:
                tag = _nearest(scopes, mapping.tag, key)
                if tag is not None:
                    found.append(self._reading(prefix + label(tag), path, (), scopes))
                continue
            within, fields = find(scopes[0], mapping.fields)
            stamp = _nearest(scopes, mapping.time, None)
            for tag, field in fields.items() if type(fields) is dict else ():
                name, place = prefix + tag, (*within, tag)
                if type(field) is dict and mapping.value:
                    found.append(self._reading(name, path, place, (field, *scopes)))
                else:
                    time = self.clock.seconds(stamp)
                    found.append(Reading(name, field, stamp, time, Grade.GOOD, path, place))
        return [reading for reading in found if reading.place]

    def _entries(self, node: Any, path: Path, around: Scopes) -> Iterator[tuple[Any, Scopes]]:
        if type(node) is list:
            for index, entry in enumerate(node):
                yield from self._entries(entry, (*path, index), around)
        elif type(node) is dict:
            within, items = find(node, self.mapping.items)
            if type(items) is list or (type(items) is dict and find(items, self.mapping.time)[0]):
                yield from self._entries(items, (*path, *within), (node, *around))
            else:
                yield path, (node, *around)

    def _reading(self, tag: str, entry: Any, within: tuple[str, ...], scopes: Scopes) -> Reading:
        mapping, holder = self.mapping, scopes[0]
        place, cell = find(holder, mapping.value)
        opinion = grade(find(holder, mapping.quality)[1], mapping.codes)
        for path in mapping.doubt:
            if opinion is Grade.GOOD and holder.get(path) in (True, "true", "True"):
                opinion = Grade.UNCERTAIN
        if not place and (within or opinion is Grade.BAD):
            place = tuple(mapping.value[-1].split("."))
        stamp = _nearest(scopes, mapping.time, None)
        return Reading(tag, cell, stamp, self.clock.seconds(stamp), opinion, entry, within + place)


def find(node: dict[str, Any], paths: tuple[str, ...]) -> tuple[tuple[str, ...], Any]:
    """The first of the paths that exists, as its steps, and what lies there."""
    for path in paths:
        if path in node:
            return (path,), node[path]
        if "." in path:
            *steps, last = path.split(".")
            parent = dig(node, steps)
            if type(parent) is dict and last in parent:
                return (*steps, last), parent[last]
    return (), None


def _nearest(scopes: Scopes, paths: tuple[str, ...], key: Any) -> Any:
    for scope in scopes:
        if (cell := find(scope, paths)[1]) is not None:
            return cell
    return key if KEY in paths else None


def _prefix(scopes: Scopes, series: tuple[str, ...]) -> str:
    """Such as `kiln.line=2.`"""
    parts = []
    for path in series:
        cell = _nearest(scopes, (path,), None)
        if type(cell) is dict:
            parts += [f"{name}={label(cell[name])}." for name in sorted(cell)]
        elif cell is not None:
            parts.append(f"{label(cell)}.")
    return "".join(parts)[:LONGEST_NAME]  # a name as long as this is ignored
