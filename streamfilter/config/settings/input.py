"""Settings for reading messages and laying out the output. A path is a dotted field name."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from streamfilter.config.settings.section import Section

Format = Literal["json", "tags", "kepware", "telegraf", "opcua", "pi", "influx", "sparkplug"]
Convention = Literal["plain", "opcua", "opcda", "qartod"]
Duration = float | str  # seconds, or text such as "250ms", "10 s", "15min", "1h"
Positive = Annotated[int, Meta(ge=1)]

SERIES_FORMATS = "influx", "sparkplug"  # their records name their own streams
OF_TAGS = "items", "series", "value", "quality", "codes", "period", "wait"
MOST_SENSORS = 10_000
KEY = "$key"  # in place of a path, it stands for the message's key
ONE_STREAM = "none"  # as `stream`, it joins all keys
DURATION = re.compile(r"\s*(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+)\s*([a-z]*)\s*")
UNITS = {"ms": 0.001, "": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


def seconds(duration: Duration | None) -> float | None:
    """None where the duration is unset or unreadable."""
    match = DURATION.fullmatch(str(duration).lower())
    return float(match[1]) * UNITS[match[2]] if match and match[2] in UNITS else None


class InputSettings(Section, frozen=True):
    format: Format = "json"  # the preset that says where tags, values and times are
    stream: str | None = None  # the field or column that names a record's stream; none: just one
    sensors: tuple[str, ...] = ()  # patterns such as TT*: only these fields are sensors
    ignore: tuple[str, ...] = ()  # patterns of fields that pass through unjudged
    time: str | None = None  # the path of the time stamp
    items: str | None = None  # tags: the path of a message's list of entries
    tag: str | None = None  # tags: the path of the tag's name, or $key for the message's key
    fields: str | None = None  # tags: the path of an object whose keys are tags
    series: tuple[str, ...] | None = None  # tags: paths whose values go before each tag's name
    value: str | None = None  # tags: the path of the reading
    quality: str | None = None  # tags: the path of the source's own quality code
    codes: Convention | None = None  # tags: how to read that code
    join: bool = False  # influx: join the lines of different series into rows, as tags
    period: Duration | None = None  # tags: the time between rows, such as 10s; learned if unset
    wait: Duration | None = None  # tags: how long a row waits for late readings; learned if unset
    on_change: bool | None = None  # the source reports only changes, so silence holds a value
    hold: Duration | None = None  # the age at which a held value becomes a gap; a week if unset

    @property
    def stream_field(self) -> str | None:
        """The field or column that names each record's stream, if one does."""
        return None if self.stream in (KEY, ONE_STREAM) else self.stream

    @property
    def has_tags(self) -> bool:
        """Whether messages hold readings to be joined into rows, rather than whole rows."""
        preset = self.format not in ("json", *SERIES_FORMATS)
        return preset or bool(self.tag or self.fields or self.join)

    def problems(self) -> Iterator[tuple[str, str]]:
        for key in ("period", "wait", "hold"):
            given = getattr(self, key)
            if given is not None and (
                seconds(given) is None or (key, seconds(given)) == ("period", 0)
            ):
                yield key, "give a length of time, such as 250ms, 10s, 15min, 1h or 2d."
        if self.tag and self.fields:
            yield "fields", "a tag is named by `tag` or by the keys of `fields`. Remove one."
        if self.join and self.format != "influx":
            yield "join", "this applies to line protocol. Set input.format: influx, or remove it."
        elif self.format in SERIES_FORMATS:
            free = ("stream", "series", "period", "wait") if self.join else ()
            for key in ("stream", "time", "tag", "fields", *OF_TAGS):
                if key not in free and getattr(self, key) is not None:
                    yield key, f"with {self.format}, the messages themselves say this. Remove it."
        elif not self.has_tags:
            for key in OF_TAGS:
                if getattr(self, key) is not None:
                    yield key, "this applies to tags. Set input.format or input.tag, or remove it."


class OutputSettings(Section, frozen=True):
    shape: Literal["input", "rows"] = "input"  # tags: keep their messages, or write whole rows
    fill: bool = False  # tags: write estimates for the periods that a whole stream missed
    codes: Literal["opcua", "qartod"] | None = None  # add each flag's code in this convention
    field: Annotated[str, Meta(min_length=1)] = "quality"  # the name of the added field


class LimitSettings(Section, frozen=True):
    message_bytes: Positive = 900_000  # a larger message is a dead letter
    depth: Annotated[int, Meta(ge=1, le=200)] = 32  # a message that nests deeper is a dead letter
    sensors: Annotated[int, Meta(ge=1, le=MOST_SENSORS)] = MOST_SENSORS  # in one stream
    streams: Positive = 2000  # in a partition or file; records of further streams pass through
    idle: Positive = 100_000  # records of silence after which a stream may give way to a new one

    def for_output(self) -> "LimitSettings":
        """Cleaned messages may have outgrown the input's limits."""
        return replace(self, message_bytes=2**31, depth=200)
