"""Plain messages, cleaned in bulk: flat JSON objects whose fields their stream already knows.

They have nothing to teach or refuse, so kernels can read and write them. The bytes that come
out are those that `records` and `editing` would give.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from streamfilter.base.arrays import Floats, Ints
from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs.editing import encode
from streamfilter.codecs.flat_json import scanning
from streamfilter.codecs.flat_json.scanning import MEMBER, Scan, gather, scan
from streamfilter.codecs.flat_json.writing import Phrases, Texts, split, write
from streamfilter.codecs.quality import CAUSES, CODES, FIRST_CHANGE, FLAGS, STATUSES
from streamfilter.config.settings import Settings
from streamfilter.pipeline.fields import AFTER_TEXT
from streamfilter.pipeline.stream import Stream
from streamfilter.pipeline.streams import Streams

FEWEST = 10  # messages of a stream that repay the kernels' fixed cost
MOST_KEYS = 12_000
LONGEST_VERDICT = 300  # bytes of a row's or a reading's, beside names
READING = scanning.NULL | scanning.FRACTION | scanning.WHOLE | scanning.LONG_FRACTION
ANYTHING = -1


class Plain:
    """A batch of messages, scanned."""

    def __init__(self, found: Scan, keys: list[str]) -> None:
        self.found, self.keys = found, keys
        self.sizes = np.diff(found.starts)

    @classmethod
    def of(cls, bodies: Sequence[Any], settings: Settings) -> "Plain | None":
        """None unless all are flat objects within the limits."""
        try:
            data = b"\0".join((*bodies, b""))
            data.isascii() or data.decode()
        except (TypeError, ValueError):
            return None
        edges = np.empty((2, len(bodies) + 1), np.int64)
        members, names = np.empty(len(data) // 5, MEMBER), np.empty((MOST_KEYS, 2), np.int64)
        found = Scan(np.frombuffer(data, np.uint8), edges[0], edges[1], members, names)
        if not (distinct := scan(found)):
            return None
        members = members[: found.firsts[-1]]
        long = np.flatnonzero(members["kind"] & (scanning.LONG_FRACTION | scanning.LONG_WHOLE) != 0)
        spans = map(slice, members["start"][long].tolist(), members["stop"][long].tolist())
        members["value"][long] = values = np.fromiter(
            map(float, map(data.__getitem__, spans)), float
        )
        self = cls(found, [data[a + 1 : b - 1].decode() for a, b in names[:distinct].tolist()])
        fits = self.sizes.max() - 1 <= settings.limits.message_bytes and np.isfinite(values).all()
        return self if fits and settings.output.field not in self.keys else None

    def clean(self, streams: Streams, stream: Stream, group: list[int]) -> list[bytes] | None:
        """A stream's messages, cleaned. None, with nothing changed, unless they are plain to it."""
        if len(group) < max(FEWEST, len(self.keys) // 200) or stream.fields.paths:
            return None
        rows = np.array(group)
        allowed = np.array([_allowed(stream, key) for key in self.keys])
        columns = np.array([stream.columns.get(key, -1) for key in self.keys])
        values = np.full((len(rows), len(stream.columns)), np.nan)
        if not gather(self.found, rows, allowed, columns, values):
            return None
        verdicts, _ = streams.judge(stream, values, {})
        streams.record(stream, None, values, verdicts)

        settings = streams.settings
        at = (verdicts.flag != 0).ravel().nonzero()[0]
        names, longest = _names(stream.filter.sensors)
        words, phrases = _phrases(settings.output.field, settings.output.codes)
        size = self.sizes.take(rows).sum() + len(rows) * (LONGEST_VERDICT + words.edges[1])
        out = np.empty(size + len(at) * (LONGEST_VERDICT + 2 * longest), np.uint8)
        first_change = FIRST_CHANGE if settings.mode == "repair" else len(FLAGS)
        texts = _figures(values, verdicts, at), names, words
        size = write(out, self.found, rows, columns, verdicts, first_change, *texts, phrases)
        return out[: size - 1].tobytes().split(b"\0")


def _allowed(stream: Stream, key: str) -> int:
    """The kinds of value from which the stream would learn nothing about this field."""
    fields = stream.fields
    if key in fields.settled:
        return READING if key in fields.sensors else ANYTHING
    if key in stream.columns or not fields.owed.get(key):
        return 0
    return scanning.NULL | (scanning.TEXT if fields.owed[key] == AFTER_TEXT else 0)


def _figures(raw: Floats, verdicts: Verdicts, at: Ints) -> Texts:
    regime = np.where(verdicts.regime < 0, np.nan, verdicts.regime)
    of_readings = (field.take(at) for field in (raw, verdicts.low, verdicts.high, verdicts.value))
    figures = np.concatenate((verdicts.p_value, regime, verdicts.model, *of_readings))
    figures[len(figures) - len(at) :] += 0.0  # no estimate is written as -0
    listed = Texts(
        np.frombuffer(encode(figures.tolist()), np.uint8), np.empty(len(figures) + 1, int)
    )
    split(listed.data, scanning.COMMA, listed.edges)
    return listed


def _texts(texts: Iterable[bytes]) -> Texts:
    spaced = [text + b" " for text in texts]
    return Texts(np.frombuffer(b"".join(spaced), np.uint8), np.cumsum([0, *map(len, spaced)]))


@lru_cache(maxsize=64)
def _names(sensors: tuple[str, ...]) -> tuple[Texts, int]:
    """As JSON, and the length of the longest."""
    quoted = list(map(encode, sensors))
    return _texts(quoted), max(map(len, quoted), default=0)


@lru_cache
def _phrases(field: str, codes: str | None) -> tuple[Texts, Phrases]:
    phrases = (
        [f',{encode(field).decode()}:{{"status":"{word}"' for word in STATUSES],
        [f',"anomaly":{word},"p_value":' for word in ("false", "true")],
        [',"regime":'],
        [',"model":'],
        [',"sensors":{'],
        [f':{{"flag":"{word}"' for word in FLAGS],
        [f',"cause":"{word}","raw":' for word in CAUSES],
        [',"low":'],
        [',"high":'],
        [f',"code":{code}}}' for code in CODES[codes]] if codes else ["}"] * len(FLAGS),
        ["}}}\0"],
    )
    starts = np.cumsum([0, *map(len, phrases[:-1])]).tolist()
    return _texts(text.encode() for texts in phrases for text in texts), Phrases(*starts)
