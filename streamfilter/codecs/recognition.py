"""Tell an encoding other than JSON from a message's bytes."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from streamfilter.codecs.editing import Unreadable
from streamfilter.codecs.influx.lines import Point, points
from streamfilter.codecs.registry.framing import id_size
from streamfilter.codecs.sparkplug.topics import topic_of

SPARKPLUG = re.compile(rb"\x08[\x80-\xff]{5}[\0-\x7f]\x12")  # a stamp in ms, and a metric


def usual_encoding(keys: Sequence[bytes | None], values: Sequence[bytes | None]) -> str | None:
    """That of most messages: influx, sparkplug, registry or None."""
    found = Counter(_encoding(k, v) for k, v in zip(keys, values, strict=True) if v is not None)
    return next((name for name, count in found.items() if count * 2 > found.total()), None)


def is_line_protocol(text: bytes) -> bool:
    with suppress(Unreadable):
        return any(isinstance(line, Point) for line in points(text))
    return False


def _encoding(key: bytes | None, value: bytes) -> str | None:
    with suppress(Unreadable):
        topic_of(key)
        return "sparkplug"
    if SPARKPLUG.match(value):
        return "sparkplug"
    return "registry" if id_size(value) else "influx" if is_line_protocol(value) else None
