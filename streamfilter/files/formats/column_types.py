"""Find the types of columns of text, for the formats that have types."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from streamfilter.files.sheet.cell_types import casts

CANDIDATES = (pa.int64(), pa.float64(), pa.bool_(), pa.timestamp("us"), pa.timestamp("us", "UTC"))
CODE = r"^[-+]?(0[\dxX]|\d{19,}$)"  # `007` and long serial numbers would lose digits


class ColumnTypes:
    """For each string column, the first type that holds every cell seen so far exactly."""

    def __init__(self, candidates: Iterable[pa.DataType] = CANDIDATES) -> None:
        self.candidates = tuple(candidates)
        self.fitting: dict[str, list[pa.DataType]] = {}

    def observe(self, table: pa.Table, names: Iterable[str]) -> None:
        for name in names:
            column = table[name]
            if pa.types.is_string(column.type) and column.null_count < len(column):
                left = self.fitting.get(name, self.candidates)
                self.fitting[name] = [kind for kind in left if _fits(column, kind)]

    def apply(self, table: pa.Table) -> pa.Table:
        chosen = {name: kinds[0] for name, kinds in self.fitting.items() if kinds}
        return table.cast(pa.schema(f.with_type(chosen.get(f.name, f.type)) for f in table.schema))


def _fits(column: pa.ChunkedArray, kind: pa.DataType) -> bool:
    if not casts(column, kind):
        return False
    if kind == pa.int64():
        return not pc.any(pc.match_substring_regex(column, r"^[-+]?0[\dxX]")).as_py()
    return kind != pa.float64() or not pc.any(pc.match_substring_regex(column, CODE)).as_py()
