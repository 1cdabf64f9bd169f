"""A batch of flat JSON objects, read and written in bulk to the bytes that JsonCodec gives."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
from msgspec.json import decode, encode
from numpy.lib.stride_tricks import sliding_window_view

from streamfilter.base.arrays import Floats, Ints
from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs import members as kinds
from streamfilter.codecs.flat_json.scanning import COMMA, scan
from streamfilter.codecs.flat_json.writing import Phrases, Texts, split, write
from streamfilter.codecs.members import MEMBER, Scan
from streamfilter.codecs.quality import (
    CAUSES,
    CODES,
    FLAGS,
    OF_A_ROW,
    OF_A_SENSOR,
    STATUSES,
    changed_cells,
)
from streamfilter.codecs.scanned import Scanned
from streamfilter.codecs.stamps import StampReader, from_epoch, from_iso
from streamfilter.config.settings import Settings

MOST_KEYS = 12_000
LONGEST_VERDICT = 300  # bytes of a row's or a reading's, beside names
NOTHING, ANYTHING = 0, -1  # the kinds of value that a key may be allowed
BLANK = kinds.NULL
READING = BLANK | kinds.FRACTION | kinds.WHOLE | kinds.LONG_FRACTION
TEXT = BLANK | kinds.TEXT


class FlatBatch(Scanned):
    def __init__(self, data: bytes, found: Scan, keys: list[str], settings: Settings) -> None:
        super().__init__(found, keys, settings)
        self.data, self.sizes = data, np.diff(found.starts)

    @classmethod
    def of(cls, bodies: Sequence[Any], settings: Settings) -> Self | None:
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
        long = np.flatnonzero(members["kind"] & (kinds.LONG_FRACTION | kinds.LONG_WHOLE) != 0)
        members["value"][long] = values = np.fromiter(
            map(float, _spans(data, members[long])), float
        )
        keys = [data[a + 1 : b - 1].decode() for a, b in names[:distinct].tolist()]
        self = cls(data, found, keys, settings)
        fits = self.sizes.max() - 1 <= settings.limits.message_bytes and np.isfinite(values).all()
        return self if fits and settings.output.field not in self.keys else None

    def _read_cells(self, key: str) -> list[Any]:
        firsts, members, at = self.found.firsts, self.found.members, self._members(key)
        cells = np.empty(len(self.sizes), object)
        found = decode(b"[%b]" % b",".join(_spans(self.data, members.take(at))))
        cells[firsts.searchsorted(at, "right") - 1] = np.fromiter(found, object, len(at))
        return cells.tolist()

    def _read_times(self, key: str) -> Floats:
        own, times = self.found.members.take(self._members(key)), None
        if len(own) == len(self.sizes) and np.isfinite(own["value"]).all():
            times = from_epoch(own["value"], self.settings.file.dates)
        elif len(own) == len(self.sizes) and not np.ptp(sizes := own["stop"] - own["start"]):
            quoted = sliding_window_view(self.found.data, sizes[0])[own["start"]]
            times = from_iso(quoted[:, 1:-1])
        if times is None:
            times = StampReader(self.settings.file.dates).times(self.cells(key))
        return times

    def write(
        self, rows: Ints, columns: Ints, sensors: tuple[str, ...], raw: Floats, verdicts: Verdicts
    ) -> list[bytes]:
        settings = self.settings
        at = (verdicts.flag != 0).ravel().nonzero()[0]
        names, longest = _names(sensors)
        words, phrases = _phrases(settings.output.field, settings.output.codes)
        size = self.sizes.take(rows).sum() + len(rows) * (LONGEST_VERDICT + words.edges[1])
        out = np.empty(size + len(at) * (LONGEST_VERDICT + 2 * longest), np.uint8)
        changed = changed_cells(verdicts.flag, sensors, settings)
        texts = _figures(raw, verdicts, at), names, words
        size = write(out, self.found, rows, columns, verdicts, changed, *texts, phrases)
        return out[: size - 1].tobytes().split(b"\0")


def _spans(data: bytes, members: np.ndarray) -> Iterable[bytes]:
    starts, stops = members["start"].tolist(), members["stop"].tolist()
    return [data[start:stop] for start, stop in zip(starts, stops, strict=True)]


def _figures(raw: Floats, verdicts: Verdicts, at: Ints) -> Texts:
    regime = np.where(verdicts.regime < 0, np.nan, verdicts.regime)
    fields = raw, verdicts.low, verdicts.high, verdicts.value, verdicts.estimate
    figures = np.concatenate(
        (verdicts.p_value, regime, verdicts.model, *(f.take(at) for f in fields))
    )
    figures[len(figures) - 2 * len(at) :] += 0.0  # no estimate is written as -0
    listed = Texts(
        np.frombuffer(encode(figures.tolist()), np.uint8), np.empty(len(figures) + 1, int)
    )
    split(listed.data, COMMA, listed.edges)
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
    status, anomaly, p_value, *of_a_row = (f'"{name}":' for name in OF_A_ROW)
    flag, cause, raw, *of_a_sensor = (f'"{name}":' for name in OF_A_SENSOR)
    phrases = (
        [f',{encode(field).decode()}:{{{status}"{word}"' for word in STATUSES],
        [f",{anomaly}{word},{p_value}" for word in ("false", "true")],
        *([f",{key}"] for key in (*of_a_row, '"sensors":{')),
        [f':{{{flag}"{word}"' for word in FLAGS],
        [f',{cause}"{word}",{raw}' for word in CAUSES],
        *([f",{key}"] for key in of_a_sensor),
        [f',"code":{code}}}' for code in CODES[codes]] if codes else ["}"] * len(FLAGS),
        ["}}}\0"],
    )
    starts = np.cumsum([0, *map(len, phrases[:-1])]).tolist()
    return _texts(text.encode() for texts in phrases for text in texts), Phrases(*starts)
