"""Read lines, and write them again with only their edited fields changed."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from math import isfinite
from typing import Any, NamedTuple

import msgspec

from streamfilter.codecs.cells import number
from streamfilter.codecs.editing import Unreadable
from streamfilter.codecs.quality import Quality
from streamfilter.codecs.wire import within

NAME = rb"(?:[^\\,= \n]++|\\[^\n])++"
VALUE = (
    rb"-?\d{1,20}+i|\d{1,20}+u|-?(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?\d++)?"
    rb'|"(?:[^"\\]++|\\.)*+"|true|True|TRUE|false|False|FALSE|[tTfF]'
)
SERIES = re.compile(rb"[ \t]*+((?:[^\\, \n]++|\\[^\n])++)((?:,%b=%b)*+) ++" % (NAME, NAME))
FIELD = re.compile(rb"(%b)=(%b)" % (NAME, VALUE), re.DOTALL)
FIELDS = re.compile(rb"%b=(?:%b)(?:,%b=(?:%b))*+" % (NAME, VALUE, NAME, VALUE), re.DOTALL)
END = re.compile(rb"(?: ++(-?\d{1,19}+))?[ \t\r]*+(?:\n|\Z)")
NO_POINTS = re.compile(rb"(?:[ \t\r]*+(?:#[^\n]*+)?+(?:\n|\Z))*+")
TAG = re.compile(rb",(%b)=(%b)" % (NAME, NAME))
ESCAPE = re.compile(r"\\([,= ])")
RANGES = {b"i": (-(2**63), 2**63 - 1), b"u": (0, 2**64 - 1)}

figure = msgspec.json.Encoder().encode


class Point(NamedTuple):
    """A line: `text[start:stop]` are its fields."""

    text: bytes
    start: int
    stop: int
    measurement: str
    tags: dict[str, str]
    fields: dict[str, bytes]  # as they are written
    stamp: int | None


def points(message: bytes) -> Iterator[Point | bytes]:
    """Its lines. Comments and empty ones come as bytes."""
    try:
        message.isascii() or message.decode()
    except UnicodeError:
        raise Unreadable("malformed", "it is not line protocol, nor any UTF-8 text") from None
    at = 0
    while at < len(message):
        stop = NO_POINTS.match(message, at).end()  # type: ignore[union-attr]
        found = message[at:stop] if stop > at else _point(message, at)
        at += len(found.text if isinstance(found, Point) else found)
        yield found


def _point(message: bytes, at: int) -> Point:
    if not (series := SERIES.match(message, at)):
        raise _malformed(message, at, "a measurement, any tags and a space")
    if not (listed := FIELDS.match(message, series.end())):
        raise _malformed(message, series.end(), "a field such as flow=41.9")
    if not (end := END.match(message, listed.end())):
        raise _malformed(message, listed.end(), "a field, a time stamp or the end of the line")
    pairs = FIELD.findall(listed[0])
    fields = {_unescaped(name): value for name, value in pairs}
    if len(fields) < len(pairs):
        raise Unreadable("malformed", "a line has the same field twice")
    for value in fields.values():
        if (span := RANGES.get(value[-1:])) and not span[0] <= int(value[:-1]) <= span[1]:
            raise Unreadable("malformed", f"the integer {value.decode()} has over 64 bits")
    tags = {_unescaped(name): _unescaped(value) for name, value in TAG.findall(series[2])}
    place, stamp = (listed.start() - at, listed.end() - at), int(end[1]) if end[1] else None
    return Point(message[at : end.end()], *place, _unescaped(series[1]), tags, fields, stamp)


def _malformed(message: bytes, at: int, wanted: str) -> Unreadable:
    return Unreadable("malformed", f"it is not line protocol: byte {at + 1} should start {wanted}")


def _unescaped(name: bytes) -> str:
    return ESCAPE.sub(r"\1", name.decode()) if 92 in name else name.decode()


@lru_cache(maxsize=20_000)
def escaped(name: str) -> bytes:
    return re.sub(r"([,= ])", r"\\\1", name).encode()


def suffix(value: bytes) -> bytes | None:
    """What marks a number's type. None for text or a boolean."""
    last = value[-1:]
    return last if last in RANGES else b"" if last in b"0123456789." else None


def word(value: bytes) -> str | bool:
    """A field that is no number."""
    if value[0] != 34:
        return value[0] in b"tT"
    return re.sub(r'\\([\\"])', r"\1", value[1:-1].decode())


def written(value: float, mark: bytes) -> bytes:
    """InfluxDB refuses a field whose type has changed."""
    return b"%d%b" % (within(round(value), *RANGES[mark]), mark) if mark else figure(value)


def edited(fields: bytes, places: Mapping[str, int], new: Mapping[str, bytes | None]) -> bytes:
    """The fields with new values, and without those whose value is None."""
    plain = 34 not in fields and 92 not in fields
    listed: list[Any] = fields.split(b",") if plain else [m[0] for m in FIELD.finditer(fields)]
    for name, value in new.items():
        if name in places:
            old = listed[places[name]]
            key = old[: old.index(b"=")] if plain else FIELD.match(old)[1]  # type: ignore[index]
            listed[places[name]] = value and b"%b=%b" % (key, value)
        elif value:
            listed.append(b"%b=%b" % (escaped(name), value))
    return b",".join(filter(None, listed))


def verdict_fields(quality: Quality, field: str, again: bytes) -> bytes:
    """Named like a table's columns, and each after a comma. `again` ends the sensors' names."""
    text = _row_fields(
        field, quality["status"], quality["anomaly"], quality["regime"], quality["model"]
    )
    if (p_value := quality["p_value"]) is not None:
        text += b",%b.p_value=%b" % (escaped(field), figure(p_value))
    if "skipped" in quality:
        text += b',%b.skipped="%b"' % (escaped(field), quality["skipped"].encode())
    if "added" in quality:
        text += b",%b.added=true" % escaped(field)
    parts = [text]
    for name, finding in quality["sensors"].items():
        sensor = escaped(name)
        for word, cell in finding.items():
            if word == "code":
                value = b"%di" % cell
            elif type(cell) is str:
                value = quoted(cell)
            elif isfinite(cell := number(cell)):
                value = figure(cell)
            else:
                continue
            parts.append(b",%b.%b%b=%b" % (sensor, word.encode(), again, value))
    return b"".join(parts)


@lru_cache(maxsize=4096)
def _row_fields(field: str, status: str, anomaly: bool, regime: int | None, model: int) -> bytes:
    values = {b"status": quoted(status), b"anomaly": figure(anomaly), b"model": b"%di" % model}
    values |= {} if regime is None else {b"regime": b"%di" % regime}
    return b"".join(b",%b.%b=%b" % (escaped(field), *pair) for pair in values.items())


def quoted(text: str) -> bytes:
    return b'"%b"' % text.replace("\\", "\\\\").replace('"', '\\"').encode()


def joined(head: bytes, fields: bytes, verdict: bytes, tail: bytes) -> bytes:
    return b"".join((head, fields, verdict if fields else verdict[1:], tail))
