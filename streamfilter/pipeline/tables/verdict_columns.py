"""The columns that a table gains."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from streamfilter.base.arrays import Ints
from streamfilter.codecs.quality import (
    CAUSES,
    CODES,
    FLAGS,
    OF_A_ROW,
    STATUSES,
    free_name,
)
from streamfilter.config.settings import Settings
from streamfilter.pipeline.tables.findings import Findings, TableVerdicts

WORDS = {"status": STATUSES, "flag": FLAGS, "cause": CAUSES}


def prefix(field: str, names: Collection[str]) -> str:
    """The first of `quality`, `quality_2` ... whose columns overwrite nothing."""
    split = (name.rpartition(".") for name in names)
    return free_name(field, {start for start, _, word in split if word in OF_A_ROW})


class ArrowColumns:
    """Lays verdicts out as Arrow columns. A subclass has other types for them."""

    text = pa.string()

    def __init__(self, length: int) -> None:
        self.length = length
        self._words = {name: pa.array(words, self.text) for name, words in WORDS.items()}

    def columns(
        self,
        judged: TableVerdicts,
        table: dict[str, Any],
        field: str,
        settings: Settings,
    ) -> dict[str, Any]:
        """The table's own columns, cleaned, and then the verdicts."""
        out = dict(table)
        unknown = judged.regime < 0
        of_rows = (
            self.adapt(self.pick(self._words["status"], judged.status)),
            self.adapt(pa.array(judged.anomaly)),
            self.adapt(pa.array(judged.p_value, from_pandas=True)),
            self.adapt(pa.array(judged.regime, mask=unknown)),
            self.adapt(pa.array(judged.model)),
        )
        out.update(zip((f"{field}.{word}" for word in OF_A_ROW), of_rows, strict=True))
        for name, found in judged.findings.items():
            if (changed := found.changed).any():
                out[name] = self.repaired(table[name], found.row[changed], found.value[changed])
            for word, column in self._of_a_sensor(found, table[name], settings.output.codes):
                out[free_name(f"{name}.{word}", out)] = column
        return out

    def _of_a_sensor(
        self, found: Findings, cells: Any, codes: str | None
    ) -> Iterator[tuple[str, Any]]:
        spread = self.spread(found.row)
        yield "flag", self.adapt(self.pick(self._words["flag"].take(found.flag), spread))
        yield "cause", self.adapt(self.pick(self._words["cause"].take(found.cause), spread))
        yield "raw", self.raw(cells, found.row, spread)
        yield "low", self.floats(found.low, found.row, spread)
        yield "high", self.floats(found.high, found.row, spread)
        yield "estimate", self.floats(found.estimate, found.row, spread)
        if codes:
            flag = np.zeros(self.length, np.uint8)
            flag[found.row] = found.flag
            yield "code", self.adapt(pa.array(np.array(CODES[codes])[flag]))

    def spread(self, rows: Ints) -> pa.Array:
        """Indices that take the i-th of a few values to the i-th of `rows`, and null elsewhere."""
        index, valid = np.zeros(self.length, np.int32), np.zeros(self.length, bool)
        index[rows], valid[rows] = np.arange(len(rows)), True
        buffers = [pa.py_buffer(np.packbits(valid, bitorder="little")), pa.py_buffer(index)]
        return pa.Array.from_buffers(pa.int32(), self.length, buffers)

    def pick(self, values: pa.Array, index: Any) -> pa.Array:
        return values.take(index)

    def adapt(self, column: pa.Array) -> Any:
        return column

    def floats(self, values: np.ndarray, rows: Ints, spread: pa.Array) -> Any:
        return self.pick(pa.array(values, from_pandas=True), spread)

    def raw(self, cells: Any, rows: Ints, spread: pa.Array) -> Any:
        return self.pick(cells.take(rows), spread)

    def repaired(self, cells: Any, rows: Ints, values: np.ndarray) -> Any:
        """Good cells keep their type and, if they are text, their spelling."""
        order = np.arange(self.length)
        order[rows] = self.length + np.arange(len(rows))
        return self.pick(pa.concat_arrays([cells, as_type(values, cells.type)]), order)


def as_type(values: np.ndarray, kind: pa.DataType) -> pa.Array:
    """Estimates for a column of this type. NaN is null."""
    if pa.types.is_integer(kind):
        span = np.iinfo(kind.to_pandas_dtype())
        values = values.round().clip(span.min, np.nextafter(float(span.max) + 1, 0))
    return pa.array(values, from_pandas=True).cast(kind, safe=False)
