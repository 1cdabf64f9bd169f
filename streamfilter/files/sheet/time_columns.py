"""Refuse a table that has a time column for each tag, once its columns fall out of step."""

from collections.abc import Collection, Mapping

import numpy as np

from streamfilter.codecs.stamps import StampReader
from streamfilter.files.input_file import InputFile
from streamfilter.files.sheet.cell_types import CellType
from streamfilter.files.sheet.table_builder import Chunk


def time_column_of_each_tag(types: Mapping[str, CellType], ignored: Collection[str]) -> list[str]:
    """The time columns, where the table repeats a short run of columns with a time and a value."""
    names, kinds = list(types), list(types.values())
    for width in (2, 3, 4):
        run = kinds[:width]
        if run.count(CellType.STAMP) == 1 and kinds == run * max(len(kinds) // width, 2):
            stamps = [name for name in names if types[name] is CellType.STAMP]
            return [name for name in stamps if name not in ignored] * (CellType.NUMBER in run)
    return []


def require_same_times(chunk: Chunk, columns: list[str], source: InputFile) -> None:
    """Stamps of one row may differ by less than the time between rows."""
    table, reader = chunk.table, StampReader(source.settings.dates or "day-first")
    for name in columns[1:]:
        if table[name].equals(table[columns[0]]):
            continue
        first, other = (
            np.array([reader.seconds(cell) for cell in table[n].to_pylist()], float)
            for n in (columns[0], name)
        )
        steps = abs(np.diff(first[~np.isnan(first)]))
        apart = abs(other - first) >= (np.median(steps) if steps.any() else np.inf)
        if (apart := apart | (np.isnan(first) != np.isnan(other))).any():
            raise source.problem(
                chunk.lines[apart.argmax()],
                f"each tag has a time column of its own, and {name!r} differs from "
                f"{columns[0]!r} here, so a row is not one moment. Export the tags on shared time "
                "stamps, or as a long table of time, tag and value. If a row is one moment, give "
                f"--ignore {name!r}.",
            )
