"""Write JSON Lines: messages as they are, or a table with each row's verdict in one field."""

from collections.abc import Collection, Iterable, Iterator
from itertools import repeat
from typing import IO, Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from streamfilter.codecs.quality import OF_A_ROW, Quality, free_name
from streamfilter.files.formats.record_table import CELLS_A_TABLE

JSON_VALUE = r"^(-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?|true|false)$"


def message_lines(keys: Iterable[bytes | None], values: Iterable[Any], keyed: bool) -> bytes:
    if keyed:
        values = (b"%b\t%b" % (k or b"null", v) for k, v in zip(keys, values, strict=True))
    return b"\n".join([*values, b""])


def write_json_lines(
    tables: Iterable[pa.Table], file: IO[bytes], names: list[str], untyped: Collection[str]
) -> None:
    """`names` are the input's own columns. Numbers in the `untyped` ones lose their quotes."""
    encoder = msgspec.json.Encoder(enc_hook=_plainly, decimal_format="number")
    for table in tables:
        field = free_name(table.column_names[len(names)].rpartition(".")[0], names)
        for batch in table.to_batches(CELLS_A_TABLE // table.num_columns + 1):
            rows = _rows(batch.select(names), names, untyped)
            verdicts = _verdicts(batch.drop_columns(names), untyped)
            records = [row | {field: found} for row, found in zip(rows, verdicts, strict=True)]
            file.write(encoder.encode_lines(records))
        file.flush()


def _verdicts(added: pa.RecordBatch, untyped: Collection[str]) -> list[Quality]:
    of_a_row = added.select(range(len(OF_A_ROW)))
    verdicts: list[Quality] = [dict(row, sensors={}) for row in _rows(of_a_row, OF_A_ROW, ())]
    columns: dict[str, dict[str, str]] = {}
    for name in added.column_names[len(OF_A_ROW) :]:
        sensor, _, word = name.rpartition(".")
        columns.setdefault(sensor, {})[word.partition("_")[0]] = name  # `low_2` is `low`
    for sensor, names in columns.items():
        flagged = added[names["flag"]].is_valid().to_numpy(False).nonzero()[0]
        entries = _rows(added.select(list(names.values())).take(flagged), names, untyped)
        for at, entry in zip(flagged, entries, strict=True):
            if entry.get("estimate") is None:
                entry.pop("estimate", None)
            verdicts[at]["sensors"][sensor] = entry
    return verdicts


def _rows(
    batch: pa.RecordBatch, keys: Collection[str], untyped: Collection[str]
) -> Iterator[dict[str, Any]]:
    columns = [
        _unquoted(column) if name in untyped else column.to_pylist()
        for name, column in zip(batch.column_names, batch.columns, strict=True)
    ]
    return map(dict, map(zip, repeat(keys), zip(*columns, strict=True)))


def _unquoted(column: pa.Array) -> list[Any]:
    bare = pc.match_substring_regex(column, JSON_VALUE).fill_null(False).to_numpy(False).tolist()
    cells = zip(column.to_pylist(), bare, strict=True)
    return [msgspec.Raw(cell) if is_value else cell for cell, is_value in cells]


def _plainly(cell: Any) -> str:
    """Arrow gives a time stamp in nanoseconds as one of pandas' types."""
    return cell.isoformat() if hasattr(cell, "isoformat") else str(cell)
