"""Avro's binary encoding: read within limits, and edited in place."""

import struct
from math import inf, nan
from typing import Any

from streamfilter.codecs.editing import Edits, Inside, too_deep
from streamfilter.codecs.registry.avro.types import Type
from streamfilter.codecs.wire import LARGEST_FLOAT, double, read_zigzag, single, within, zigzag
from streamfilter.config.settings.input import LimitSettings

FLOATS = {"double": struct.Struct("<d"), "float": struct.Struct("<f")}
BITS = {"int": 31, "long": 63}
BEST_FOR = {  # the kinds that can hold a value, of which a union's first counts
    type(None): ("null", "double", "float", "string"),
    bool: ("boolean",),
    int: ("long", "double", "int", "float", "bytes", "fixed", "string"),
    float: ("double", "float", "bytes", "fixed", "long", "int", "string"),
    str: ("string", "enum"),
    bytes: ("bytes", "fixed"),
    list: ("array",),
    dict: ("record", "map"),
}


class Reader:
    """Raises ValueError, IndexError or struct.error where the data does not fit."""

    def __init__(self, data: bytes, at: int, limits: LimitSettings) -> None:
        self.data, self.at, self.limits = data, at, limits
        self._items = len(data)  # that may yet come: a null takes no byte, so a count could be any

    def value(self, of: Type, depth: int = 1) -> Any:
        """NaN is read as None, and a decimal as a float."""
        while of.kind == "union":
            of = of.inner[self._count()]
        kind = of.kind
        if form := FLOATS.get(kind):
            [value] = form.unpack_from(self.data, self.at)
            self.at += form.size
            return value if value == value else None
        if kind in BITS:
            return self._long()
        if kind == "null":
            return None
        if kind == "string":
            return self._take(self._count()).decode()
        if kind == "boolean":
            return (False, True)[self._take(1)[0]]
        if kind == "enum":
            return of.symbols[self._count()]
        if kind in ("bytes", "fixed"):
            data = self._take(self._count() if of.size is None else of.size)
            decimal = of.scale is not None and len(data) < 100
            return int.from_bytes(data, signed=True) / 10 ** (of.scale or 0) if decimal else data
        if depth > self.limits.depth:
            raise too_deep(self.limits)
        if kind == "record":
            return {name: self.value(inner, depth + 1) for name, inner in of.fields.items()}
        entries = {key: self.value(of.inner[0], depth + 1) for key in self._keys(of)}
        return entries if kind == "map" else list(entries.values())

    def edited(self, of: Type, new: Any) -> bytes:
        """The next value with its edits, where its type has room for them. The rest is copied."""
        start = self.at
        if type(new) is not Inside:
            self.value(of)
            old = self.data[start : self.at]
            return encoded(of, new, old[0] if old else 1) or old
        while of.kind == "union":
            of = of.inner[self._count()]
        head = self.data[start : self.at]
        if of.kind == "record":
            return head + b"".join([self._entry(t, name, new) for name, t in of.fields.items()])
        if of.kind not in ("array", "map"):
            self.value(of)
            return self.data[start : self.at]
        entries = {key: self._entry(of.inner[0], key, new) for key in self._keys(of)}
        for key in new if of.kind == "map" else ():
            if key not in entries and (added := encoded(of.inner[0], new[key])):
                entries[key] = added
        return head + _block(of, entries)

    def _entry(self, of: Type, key: Any, edits: Edits) -> bytes:
        if key in edits:
            return self.edited(of, edits[key])
        start = self.at
        self.value(of)
        return self.data[start : self.at]

    def _keys(self, of: Type) -> Any:
        """Of a map or an array. Each one's value must be read before the next."""
        index = 0
        while count := self._long():
            if count < 0:
                self._long()  # the block's size
            self._items -= abs(count)
            if self._items < 0:
                raise ValueError("it counts more items than it has bytes")
            for at in range(index, index := index + abs(count)):
                yield self._take(self._count()).decode() if of.kind == "map" else at

    def _long(self) -> int:
        n, self.at = read_zigzag(self.data, self.at)
        return n

    def _count(self) -> int:
        if (n := self._long()) < 0:
            raise ValueError("a length is negative")
        return n

    def _take(self, size: int) -> bytes:
        start, self.at = self.at, self.at + size
        if self.at > len(self.data):
            raise IndexError
        return self.data[start : self.at]


def text(value: str) -> bytes:
    data = value.encode()
    return zigzag(len(data)) + data


def encoded(of: Type, value: Any, first_byte: int = 1) -> bytes | None:
    """None if the type cannot hold it. A number stays in the union's branch of `first_byte`."""
    kind, kinds = of.kind, BEST_FOR.get(type(value), ())
    if kind == "union":
        kept = None if first_byte & 129 else of.inner[first_byte >> 1]
        if kept and type(value) in (int, float) and (kept.kind in FLOATS or kept.kind in BITS):
            return bytes((first_byte,)) + (encoded(kept, value) or b"")
        for wanted in kinds:
            for at, branch in enumerate(of.inner):
                if branch.kind == wanted and (data := encoded(branch, value)) is not None:
                    return zigzag(at) + data
        return None
    if kind not in kinds:
        return None
    if kind == "double":
        return double(nan if value is None else value)
    if kind == "float":
        highest = inf if value in (inf, -inf) else LARGEST_FLOAT
        return single(nan if value is None else within(value, -highest, highest))
    if kind in BITS:
        return zigzag(within(round(value), -(1 << BITS[kind]), (1 << BITS[kind]) - 1))
    if kind in ("null", "boolean"):
        return b"" if value is None else bytes((value,))
    if kind == "string":
        return text("" if value is None else str(value))
    if kind == "enum":
        return zigzag(of.symbols.index(value)) if value in of.symbols else None
    return _bytes(of, value) if kind in ("bytes", "fixed") else _container(of, value)


def _bytes(of: Type, value: Any) -> bytes | None:
    if type(value) is not bytes:
        if of.scale is None:
            return None
        units = round(value * 10**of.scale)
        size = max(units.bit_length() // 8 + 1, of.size or 0)
        value = units.to_bytes(size, signed=True)
    if of.size is None:
        return zigzag(len(value)) + value
    return value if len(value) == of.size else None


def _container(of: Type, value: Any) -> bytes | None:
    entries: dict[Any, Any]
    if of.kind == "record":
        entries = {n: encoded(t, value.get(n)) for n, t in of.fields.items()}
        # An integer that cannot be empty holds 0 until its estimate is written.
        parts = [encoded(of.fields[n], 0) if e is None else e for n, e in entries.items()]
        fits = None not in parts and value.keys() <= entries.keys()
        return b"".join(filter(None, parts)) if fits else None
    pairs = value.items() if of.kind == "map" else enumerate(value)
    entries = {key: encoded(of.inner[0], cell) for key, cell in pairs}
    return _block(of, {key: data for key, data in entries.items() if data is not None})


def _block(of: Type, entries: dict[Any, bytes]) -> bytes:
    items = (text(key) + data if of.kind == "map" else data for key, data in entries.items())
    return b"".join((zigzag(len(entries)), *items, b"\0")) if entries else b"\0"
