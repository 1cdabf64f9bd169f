"""Lay JSON records out as a table."""

import tempfile
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec
import pyarrow as pa

from streamfilter.base.errors import UserError
from streamfilter.codecs.cells import label
from streamfilter.codecs.quality import OF_A_ROW, OF_A_SENSOR, free_name
from streamfilter.files.sheet.layout import MOST_COLUMNS

CELLS_A_TABLE = 200_000

_open = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class RecordTable:
    """JSON records as tables of strings, with nested fields under dotted names.

    A field may first appear in the last record, so the rows wait in a temporary file.
    """

    def __init__(self) -> None:
        self.spool = tempfile.TemporaryFile()  # noqa: SIM115
        self.names: dict[str, None] = {}  # the records' own fields
        self.of_a_row: dict[str, None] = {}
        self.of_a_sensor = dict.fromkeys(OF_A_SENSOR)
        self.flagged: dict[str, None] = {}

    def add(self, keys: Iterable[bytes | None], records: Iterable[Any]) -> None:
        for key, record in zip(keys, records, strict=True):
            fields = _open(record)
            verdict, findings = _take_verdict(fields)
            own = _flatten(fields, "", {})
            if key is not None:
                own[free_name("key", own)] = label(key)
            self.names.update(dict.fromkeys(own))
            self.of_a_row.update(dict.fromkeys(verdict))
            for sensor, entry in findings.items():
                self.flagged[sensor] = None
                self.of_a_sensor.update(dict.fromkeys(entry))
                verdict.update({f"{sensor}.{word}": _text(raw) for word, raw in entry.items()})
            if len(self.names) + len(self.flagged) > MOST_COLUMNS:
                raise UserError(f"the records have over {MOST_COLUMNS:,} fields: too many columns.")
            self.spool.write(msgspec.json.encode([own, verdict]) + b"\n")

    def tables(self, sensors: Collection[str] = ()) -> Iterator[pa.Table]:
        """At least one table, each with all the columns: the records' own, then the verdicts."""
        judged = [n for n in self.names | self.flagged if n in sensors or n in self.flagged]
        added = [*self.of_a_row, *(f"{n}.{word}" for n in judged for word in self.of_a_sensor)]
        names = [*self.names, *(free_name(name, self.names) for name in added)]
        size = CELLS_A_TABLE // (len(names) + 1) + 1
        with self.spool:
            self.spool.seek(0)
            while True:
                rows = [msgspec.json.decode(line) for line in islice(self.spool, size)]
                cells = [[own.get(name) for own, _ in rows] for name in self.names]
                cells += [[verdict.get(name) for _, verdict in rows] for name in added]
                yield pa.table([pa.array(column, pa.string()) for column in cells], names)
                if len(rows) < size:
                    return


def _take_verdict(fields: dict[str, Any]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Take out the last field if it is a verdict. Gives its cells, and each sensor's entry."""
    name = next(reversed(fields), "")
    try:
        verdict = _open(fields[name])
        findings = {sensor: _open(raw) for sensor, raw in _open(verdict.pop("sensors")).items()}
    except (KeyError, msgspec.ValidationError):
        return {}, {}
    if not all(word in verdict for word in OF_A_ROW):
        return {}, {}
    del fields[name]
    return _flatten(verdict, f"{name}.", {}), findings


def _flatten(fields: dict[str, Any], prefix: str, row: dict[str, Any]) -> dict[str, Any]:
    for name, raw in fields.items():
        if bytes(raw).startswith(b"{") and (inner := _open(raw)):
            _flatten(inner, f"{prefix}{name}.", row)
        else:
            row[free_name(prefix + name, row)] = _text(raw)
    return row


def _text(raw: msgspec.Raw) -> str | None:
    """A string's content. Anything else stays as it was written, with all its digits."""
    text = str(raw, "utf-8")
    return msgspec.json.decode(text) if text[0] in '"n' else text
