"""Say how a few messages are understood, and which preset would suit them better."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from streamfilter.base.words import printable, some
from streamfilter.codecs.editing import Unreadable
from streamfilter.codecs.gateways.mapping import PRESETS, Reading, TagReader, mapping_of
from streamfilter.codecs.json_codec import encode, read
from streamfilter.codecs.recognition import usual_encoding
from streamfilter.codecs.registry.codec import RegistryCodec
from streamfilter.config.settings import Settings
from streamfilter.config.settings.input import SERIES_FORMATS, LimitSettings
from streamfilter.pipeline.messages import MessagePipeline

SHOWN = 12  # names in a list
EXAMPLES = 3
NEEDS = {
    "influx": "These look like InfluxDB line protocol. Set input.format: influx.",
    "sparkplug": "These look like Sparkplug B. Set input.format: sparkplug. "
    "Each message needs its MQTT topic as its key.",
    "registry": "These have a Schema Registry id: Avro, Protobuf or JSON Schema. Add:\n"
    "schema_registry:\n  url: https://HOST:8081",
}


class Explanation(NamedTuple):
    lines: list[str]
    problems: list[str]


def suggest_format(values: Iterable[bytes | None], keys: Iterable[bytes | None] = ()) -> str | None:
    """The preset that finds timed readings in most messages; else json, or None for no JSON.

    Without `keys`, a preset that needs them for the tags' names is not suggested.
    """
    messages = list(_contents(keys, values))
    if not messages:
        return None
    counts: Counter[str] = Counter()
    for name, mapping in PRESETS.items():
        reader = TagReader(mapping, Settings())
        for key, content in messages:
            readings = reader.readings(key, content)
            timed = any(reading.time is not None for reading in readings)
            counts[name] += timed and not _is_a_row(content, readings)
    best, count = counts.most_common(1)[0]
    return best if count * 2 > len(messages) else "json"


def _is_a_row(content: Any, readings: list[Reading]) -> bool:
    """Whether a lone reading has so many fractions beside it that they are sensors too."""
    lone = len(readings) == 1 and not readings[0].entry and len(readings[0].place) == 1
    return lone and sum(type(cell) is float for cell in content.values()) > 2


def explain(
    settings: Settings, keys: Sequence[bytes | None], values: Sequence[bytes | None]
) -> Explanation:
    given, encoding = settings.input, usual_encoding(keys, values)
    if encoding == "registry" and given.format in SERIES_FORMATS:
        return Explanation([], [f"{NEEDS[encoding]}\nAnd remove input.format."])
    if encoding not in (None, given.format, settings.schema_registry and "registry"):
        return Explanation([], [NEEDS[str(encoding)]])
    pipeline = MessagePipeline(settings)
    if framed := isinstance(pipeline.codec, RegistryCodec):
        pipeline.codec.registers = False
    dead = pipeline.process(keys, values, range(len(values))).dead
    pipeline.flush()
    streams = pipeline.streams
    lines = [f"Read {len(values):,} messages as {given.format}."]
    if framed and pipeline.codec.kinds:
        schemas = _listed(sorted(pipeline.codec.kinds))
        lines = [f"Read {len(values):,} messages by their {schemas} schemas, as {given.format}."]
    if framed or given.join:  # their content is what a preset describes
        values = [_as_json(pipeline.codec, value) for value in values]
    if mapping := mapping_of(settings):
        lines += _readings(TagReader(mapping, settings), keys, values)
        periods = pipeline.periods().values()
        lines += [f"Rows: one every {min(periods):g} s."] if periods else []
        lines += ["Silence holds a tag's value (input.on_change)."] if mapping.on_change else []
    if streams.by_name:
        lines.append(f"Streams: {_listed(name or '(no name)' for name in streams.by_name)}.")
    kinds: dict[str, list[str]] = {}
    for name, kind in streams.columns().items():
        kinds.setdefault("sensor" if kind == "learning" else kind, []).append(name)
    lines += [f"Taken for {kind}: {_listed(names)}." for kind, names in sorted(kinds.items())]

    lines += [streams.notes["no_birth"]] if "no_birth" in streams.notes else []
    harmless = "format", "silent", "no_birth"
    problems = [note for topic, note in streams.notes.items() if topic not in harmless]
    for reason, count in Counter(letter.reason for letter in dead).items():
        detail = next(letter.detail for letter in dead if letter.reason == reason)
        found = f"{count:,} of {len(values):,} messages would be dead letters: {detail}."
        (problems if len(dead) * 2 > len(values) else lines).append(found)
    suggested = None if encoding in SERIES_FORMATS else suggest_format(values, keys)
    judged = any(stream.fields.sensors for stream in streams.by_name.values())
    if suggested and suggested != given.format and (not mapping or not judged):
        problems.append(f"These look like {suggested} messages. Set input.format: {suggested}.")
    elif streams.by_name and not judged:
        cure = "input.tag, input.value and input.time" if mapping else "input.sensors"
        problems.append(f"No sensor was found in these messages. Point at them with {cure}.")
    alone = sum(len(stream.fields.sensors) == 1 for stream in streams.by_name.values())
    if given.format == "influx" and not given.join and alone > 1:
        lines.append(f"{alone:,} sensors have lines of their own. Relate them: input.join: true.")
    if len(streams.by_name) == len(values) >= 50:
        lines.append("Every message is a stream of its own. If keys never recur, set input.stream.")
    return Explanation(lines, problems)


def _as_json(codec: Any, value: bytes | None) -> bytes | None:
    with suppress(Unreadable):
        return encode(codec.read(value or b"", lists=True)[1])
    return None


def _readings(
    reader: TagReader, keys: Sequence[bytes | None], values: Sequence[bytes | None]
) -> Iterator[str]:
    readings = [
        r for key, content in _contents(keys, values) for r in reader.readings(key, content)
    ]
    yield f"Found {len(readings):,} readings."
    for reading in readings[:EXAMPLES]:
        opinion = "unknown" if reading.grade is None else reading.grade.name.lower()
        cell, stamp = repr(reading.cell)[:60], repr(reading.stamp)[:60]
        yield f"  {_listed([reading.tag])} = {cell} at {stamp}, of {opinion} quality"


def _contents(
    keys: Iterable[bytes | None], values: Iterable[bytes | None]
) -> Iterator[tuple[bytes | None, Any]]:
    keys = iter(keys)
    for value in values:
        key = next(keys, None)
        with suppress(Unreadable):
            yield key, read(value or b"", LimitSettings(), lists=True)[1]


def _listed(names: Iterable[str]) -> str:
    return some([printable(name[:80]) for name in names], SHOWN)
