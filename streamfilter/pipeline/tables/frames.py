"""DataFrames in and out."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from streamfilter.base.arrays import Ints
from streamfilter.pipeline.tables.columns import Column, plain
from streamfilter.pipeline.tables.verdict_columns import ArrowColumns, as_type


def column_of(cells: pd.Series | pd.Index) -> Column:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiuO":
        return Column(cells.to_numpy())
    try:
        return Column(plain(pa.array(cells)))
    except pa.ArrowException:
        return Column(cells.to_numpy(object))


def times_of(index: pd.Index) -> Column | None:
    return column_of(index) if isinstance(index, pd.DatetimeIndex) else None


def like(frame: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """A new frame with this one's index and labels, which shares no cell with it."""
    arrays = {n: c.array.copy() if isinstance(c, pd.Series) else c for n, c in columns.items()}
    out = pd.DataFrame(arrays, index=frame.index, copy=False)
    if not all(isinstance(name, str) for name in frame.columns):
        out.columns = [*frame.columns, *out.columns[frame.shape[1] :]]
    return out


def as_arrow(frame: pd.DataFrame) -> pa.Table:
    """A named index becomes columns, and a column of mixed types becomes text."""
    frame = frame.reset_index([n for n in frame.index.names if n and n not in frame.columns])
    columns = {}
    for name, cells in frame.items():
        try:
            columns[str(name)] = plain(pa.array(cells))
        except pa.ArrowException:
            columns[str(name)] = pa.array(cells.map(str, na_action="ignore"), pa.string())
    return pa.table(columns)


class FrameColumns(ArrowColumns):
    """Columns are pandas arrays, or NumPy's. An empty cell is NaN."""

    text = pa.large_string()

    def adapt(self, column: pa.Array) -> Any:
        if column.type == self.text:
            return column.to_pandas().array
        if pa.types.is_integer(column.type):
            return pd.Int64Dtype().__from_arrow__(column)
        return column.to_numpy(False, writable=True)

    def floats(self, values: np.ndarray, rows: Ints, spread: pa.Array) -> Any:
        column = np.full(self.length, np.nan)
        column[rows] = values
        return column

    def raw(self, cells: pd.Series, rows: Ints, spread: pa.Array) -> Any:
        if pd.api.types.is_numeric_dtype(cells.dtype):
            return self.floats(cells.array[rows].to_numpy(float, na_value=np.nan), rows, spread)
        return cells.array[rows].take(spread.fill_null(-1).to_numpy(), allow_fill=True)

    def repaired(self, cells: pd.Series, rows: Ints, values: np.ndarray) -> Any:
        """A column keeps its type where that can hold the estimates."""
        column: Any
        if isinstance(cells.dtype, pd.SparseDtype):
            cells = cells.sparse.to_dense()
        if pd.api.types.is_integer_dtype(cells.dtype):
            exact = as_type(values, pa.array(cells[:0]).type).to_numpy(False)
            nullable = not isinstance(cells.dtype, np.dtype)
            fits = np.array_equal(exact, values, equal_nan=nullable)
            column = cells.array.copy() if fits else cells.to_numpy(float, True, np.nan)
        elif isinstance(cells.dtype, pd.StringDtype):
            column, values = cells.array.copy(), as_type(values, self.text).to_numpy(False)
        elif pd.api.types.is_float_dtype(cells.dtype):
            column = cells.array.copy()
            values = values.astype(getattr(cells.dtype, "numpy_dtype", cells.dtype))
        else:
            column = cells.to_numpy(object, copy=True)
        column[rows] = values
        return column
