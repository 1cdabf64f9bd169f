"""Avro records, one by one and in bulk."""

import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.json import decode, encode

from streamfilter.base.arrays import Floats, Ints
from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs.editing import Edits, Inside, Unreadable
from streamfilter.codecs.members import MEMBER, Scan
from streamfilter.codecs.quality import free_name
from streamfilter.codecs.registry.avro import quality as verdict
from streamfilter.codecs.registry.avro import scanning
from streamfilter.codecs.registry.avro.binary import Reader, encoded
from streamfilter.codecs.registry.avro.types import Type, parse
from streamfilter.codecs.registry.schema import Schema, identifier
from streamfilter.codecs.scanned import Scanned
from streamfilter.codecs.stamps import StampReader, from_epoch
from streamfilter.config.settings import Settings


class AvroSchema(Schema):
    def __init__(self, text: str, referenced: Mapping[str, str], settings: Settings) -> None:
        named: dict[str, Type] = {}
        for each in referenced.values():
            parse(decode(each), named)
        self.settings, self.record = settings, parse(given := decode(text), named)
        if type(given) is not dict or "fields" not in given:
            raise ValueError("it is not a record")
        name = free_name(identifier(settings.output.field), self.record.fields)
        self.output = encode(given | {"fields": [*given["fields"], verdict.field(name)]}).decode()
        self._steps = scanning.plan(self.record)

    def read(self, body: bytes, start: int, lists: bool) -> tuple[bytes, Any]:
        reader = Reader(body, start, self.settings.limits)
        try:
            content = reader.value(self.record)
            if reader.at == len(body):
                return body, content
            cause = "bytes are left over"
        except (IndexError, struct.error):
            cause = "it is cut short, or picks a choice that is not there"
        except ValueError as error:
            cause = str(error)
        raise Unreadable("malformed", f"it does not fit its Avro schema: {cause}")

    def write(self, body: bytes, start: int, edits: Edits | None, quality: Any) -> bytes:
        if not edits:
            return body[start:] + verdict.encoded(quality)
        reader = Reader(body, start, self.settings.limits)
        return reader.edited(self.record, Inside(edits)) + verdict.encoded(quality)

    def dump(self, content: Any) -> bytes:
        return encoded(self.record, content) or b""

    def scan(self, bodies: Sequence[bytes], start: int, prefix: Callable[[], bytes]) -> Any:
        data, width = b"".join((*bodies, bytes(16))), len(self._steps)
        if not 0 < len(bodies) * width <= len(data):
            return None
        starts, firsts = np.cumsum([0, *map(len, bodies)]), np.arange(len(bodies) + 1) * width
        members, foreign = np.empty(firsts[-1], MEMBER), np.empty(len(data), np.uint8)
        found = Scan(np.frombuffer(data, np.uint8), starts, firsts, members, np.empty((0, 2), int))
        if (size := scanning.scan(found, start, self._steps, foreign)) < 0:
            return None
        try:
            foreign[:size].tobytes().decode()
        except UnicodeError:
            return None
        return AvroBatch(self, data, found, start, prefix)


class AvroBatch(Scanned):
    def __init__(
        self, schema: AvroSchema, data: bytes, found: Scan, start: int, prefix: Callable[[], bytes]
    ) -> None:
        super().__init__(found, list(schema.record.fields), schema.settings)
        self.schema, self.data, self.start, self.prefix = schema, data, start, prefix
        self._table = found.members.reshape(-1, len(self.keys))
        self._fields = {n: (at, t) for at, (n, t) in enumerate(schema.record.fields.items())}

    def _read_cells(self, key: str) -> list[Any]:
        if key not in self._fields:
            return [None] * len(self._table)
        (column, of), cells = self._fields[key], []
        reader = Reader(self.data, 0, self.settings.limits)
        for reader.at in self._table["start"][:, column].tolist():
            cells.append(reader.value(of))
        return cells

    def _read_times(self, key: str) -> Floats:
        ticks = self.found.members["value"][self._members(key)]
        if len(ticks) and np.isfinite(ticks).all():
            return from_epoch(ticks, self.settings.file.dates)
        return StampReader(self.settings.file.dates).times(self.cells(key))

    def write(
        self, rows: Ints, columns: Ints, sensors: tuple[str, ...], raw: Floats, verdicts: Verdicts
    ) -> list[bytes]:
        qualities, changes = self._rendered(rows, columns, sensors, verdicts)
        data, starts, prefix = self.data, self.found.starts, self.prefix()
        spans = zip((starts[rows] + self.start).tolist(), starts[rows + 1].tolist(), strict=True)
        records = [data[start:stop] for start, stop in spans]
        begin, end = self._table["start"].item, self._table["stop"].item
        for at, edits in changes.items():
            row, record = rows.item(at), records[at]
            origin = begin(row, 0)
            fields = [(*self._fields[n], new) for n, new in edits.items() if n in self._fields]
            for column, of, new in sorted(fields, reverse=True):  # so that earlier places hold
                start, stop = begin(row, column) - origin, end(row, column) - origin
                if value := encoded(of, new, data[origin + start]):
                    record = b"".join((record[:start], value, record[stop:]))
            records[at] = record
        pairs = zip(records, map(verdict.encoded, qualities), strict=True)
        return [prefix + record + quality for record, quality in pairs]
