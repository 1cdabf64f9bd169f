"""Where a message keeps its tags, values, times and quality codes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from streamfilter.codecs.cells import LONGEST_NAME, label
from streamfilter.codecs.editing import Path, dig
from streamfilter.codecs.gateways.grades import STATUS_TEXT, Grade, grade
from streamfilter.codecs.quality import Quality
from streamfilter.codecs.stamps import StampReader
from streamfilter.config.settings import Settings
from streamfilter.config.settings.input import KEY, ONE_STREAM

STATUS_CODE = 19  # the type of an OPC UA Variant that holds a status in place of its value
Scopes = tuple[dict[str, Any], ...]  # an object, and then those around it


class TagMapping(NamedTuple):
    """Each entry lists dotted paths, of which the first that exists counts.

    Names and times are also looked for in the objects around a reading.
    """

    items: tuple[str, ...] = ()  # a list of entries; without it the message is the entry
    tag: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()  # in place of `tag`: an object whose keys are tags
    node: tuple[str, ...] = ()  # the tag of an entry that has one field, at `value`, for `fields`
    series: tuple[Any, ...] = ()  # all of these go before a tag's name; a tuple lists alternatives
    value: tuple[str, ...] = ()  # the last is where an absent one would be
    time: tuple[str, ...] = ()
    quality: tuple[str, ...] = ()
    shared_quality: tuple[str, ...] = ()  # in an entry: a code for all its fields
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
        items=("metrics",),
        fields=("fields",),
        series=("name", "tags"),
        time=("timestamp",),
        shared_quality=("fields.Quality",),
    ),
    "opcua": TagMapping(
        items=("Messages",),
        fields=("Payload",),
        node=("NodeId",),
        series=("PublisherId", ("DataSetWriterId", "DataSetWriterName")),
        value=("Value.Body", "Body", "Value"),
        time=("SourceTimestamp", "ServerTimestamp", "Timestamp"),
        quality=("Status", "StatusCode"),
        shared_quality=("Status",),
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


def reports_changes(settings: Settings) -> bool:
    """Whether the source's silence means that nothing has changed."""
    given = settings.input
    if mapping := mapping_of(settings):
        return mapping.on_change
    return given.format == "sparkplug" if given.on_change is None else given.on_change


def mapping_of(settings: Settings) -> TagMapping | None:
    """The format's preset, with the settings laid over it. None where messages are rows."""
    given = settings.input
    if not given.has_tags:
        return None
    paths = ("items", "tag", "fields", "value", "time", "quality")
    changes: dict[str, Any] = {key: (path,) for key in paths if (path := getattr(given, key))}
    for key in ("series", "codes", "on_change"):
        if getattr(given, key) is not None:
            changes[key] = getattr(given, key)
    if given.tag:
        changes["fields"] = ()
    preset = "telegraf" if given.join else given.format
    return PRESETS.get(preset, PRESETS["tags"])._replace(**changes)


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
    variant: tuple[str, int] | None = (
        None  # OPC UA: the key beside the value for its type, and that
    )
    quoted: bool = False  # the number is written as text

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
            found += self._fields(prefix, path, scopes)
        return [reading for reading in found if reading.place]

    def _fields(self, prefix: str, path: Any, scopes: Scopes) -> Iterator[Reading]:
        mapping, entry = self.mapping, scopes[0]
        within, fields = find(entry, mapping.fields)
        node = None if within else find(entry, mapping.node)[1]
        if node is not None:
            fields = {mapping.value[-1]: entry.get(mapping.value[-1])}
        stamp = _nearest(scopes, mapping.time, None)
        time, shared = (
            self.clock.seconds(stamp),
            grade(shared_code(entry, mapping)[1], mapping.codes),
        )
        for tag, field in fields.items() if type(fields) is dict else ():
            name, place = prefix + (tag if node is None else label(node)), (*within, tag)
            if type(field) is dict and mapping.value:
                reading = self._reading(name, path, place, (field, *scopes))
            else:
                reading = Reading(name, field, stamp, time, Grade.GOOD, path, place)
            if shared is Grade.BAD or (shared and not has_own_code(field, mapping)):
                reading.grade = max(shared, reading.grade or Grade.GOOD)
            yield reading

    def _entries(self, node: Any, path: Path, around: Scopes) -> Iterator[tuple[Any, Scopes]]:
        if type(node) is list:
            for index, entry in enumerate(node):
                yield from self._entries(entry, (*path, index), around)
        elif type(node) is dict:
            within, items = find(node, self.mapping.items)
            marks = (*self.mapping.time, *self.mapping.fields) if type(items) is dict else ()
            if type(items) is list or find(items, marks)[0]:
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
        variant = None
        if within and place and mapping.codes == "opcua":
            parent = dig(holder, place[:-1])
            key = "UaType" if "UaType" in parent else "Type"
            variant = (key, parent[key]) if type(parent.get(key)) is int else None
            if variant and variant[1] == STATUS_CODE:
                opinion, cell = Grade.BAD if grade(cell, "opcua") else opinion, parent
        if not place and (within or opinion is Grade.BAD):
            place = tuple(mapping.value[-1].split("."))
        stamp = _nearest(scopes, mapping.time, None)
        time = self.clock.seconds(stamp)
        return Reading(tag, cell, stamp, time, opinion, entry, within + place, variant=variant)


def shared_code(entry: dict[str, Any], mapping: TagMapping) -> tuple[tuple[str, ...], Any]:
    """Without a convention only a spelled-out status counts: a product has a quality too."""
    place, code = find(entry, mapping.shared_quality)
    return (
        (place, code) if mapping.codes != "plain" or STATUS_TEXT.search(str(code)) else ((), None)
    )


def has_own_code(field: Any, mapping: TagMapping) -> bool:
    """A bare value has no place for one, and nor has an OPC UA Variant."""
    return type(field) is dict and bool(mapping.value) and "Body" not in field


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


def _prefix(scopes: Scopes, series: tuple[Any, ...]) -> str:
    """Such as `kiln.line=2.`"""
    parts = []
    for path in series:
        cell = _nearest(scopes, path if type(path) is tuple else (path,), None)
        if type(cell) is dict:
            parts += [f"{name}={label(cell[name])}." for name in sorted(cell)]
        elif cell is not None:
            parts.append(f"{label(cell)}.")
    return "".join(parts)[:LONGEST_NAME]  # a name as long as this is ignored
