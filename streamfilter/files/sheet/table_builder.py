"""Turn the rows under a header into records: without empty rows, footers or repeated headers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamfilter.files.input_file import InputFile
from streamfilter.files.sheet.cell_types import VALUES, CellType, Exact, cell_type, is_padding
from streamfilter.files.sheet.layout import SheetLayout
from streamfilter.files.sheet.text_rows import TextRow

LONGEST_FOOTER = 100
TOTALS = {"total", "totals", "sum", "average", "mean", "avg", "min", "max", "count"}


class Chunk(NamedTuple):
    table: pa.Table
    lines: Sequence[int]  # where each row stands in the file
    written: pa.Table | None = None  # the table without its Exact cells, if it may have any


class TableBuilder:
    def __init__(self, layout: SheetLayout, source: InputFile) -> None:
        self.layout, self.source = layout, source
        self.names = list(layout.names.values())
        self.lead = min(layout.names, default=0)
        stamps = (i for i in layout.names if layout.types[i] is CellType.STAMP)
        self.time = next(stamps, self.lead)
        self.labelled = layout.is_labelled
        self.footer: list[TextRow] = []  # rows of words, which are fine if no record follows
        self.gaps: list[int] = []  # lines of empty rows, which count if a record follows

    def is_plain(self, columns: Sequence[pa.Array]) -> bool:
        """Whether each of these full rows is surely a record, so that none needs a look."""
        lead, names = columns[self.lead], self.layout.names
        if self.footer or self.gaps or max(names) >= len(columns):
            return False
        if any(c.null_count < len(c) for i, c in enumerate(columns) if i not in names):
            return False
        valued = [columns[i] for i in names if self.layout.types[i] in VALUES][:3] or [lead]
        odd = pc.invert(pc.match_substring_regex(valued[0], r"^[-+ ]*\d").fill_null(False))
        odd = pc.or_(odd, pc.starts_with(lead, "#").fill_null(False))
        odd = pc.or_(
            odd, pc.equal(lead, "".join(self.layout.header[self.lead :][:1])).fill_null(False)
        )
        odd = pc.or_(odd, np.arange(len(lead)) == len(lead) - 1)  # a footer may hold numbers
        if odd.true_count > len(lead) // 4 + 10:
            return False
        cells = zip(*(column.filter(odd).to_pylist() for column in columns), strict=True)
        return all(self._classify(TextRow(0, [c or "" for c in row])) == "record" for row in cells)

    def is_short(self, row: TextRow) -> bool:
        return len(row.cells) <= max(self.layout.names) and self._classify(row) == "record"

    def of_columns(self, columns: Sequence[pa.Array], lines: Sequence[int]) -> Chunk:
        return Chunk(pa.table([columns[i] for i in self.layout.names], self.names), lines)

    def of_rows(self, rows: Sequence[TextRow]) -> Chunk:
        records = list(self._records(rows))
        columns = [[row.cells[i] or None for row in records] for i in self.layout.names]
        chunk = Chunk(self._table(columns), [row.line for row in records])
        if self.source.kind != "xlsx":
            return chunk
        written = [[None if type(cell) is Exact else cell for cell in cells] for cells in columns]
        return chunk._replace(written=self._table(written))

    def _table(self, columns: list[list[str | None]]) -> pa.Table:
        return pa.table([pa.array(cells, pa.string()) for cells in columns], self.names)

    def finish(self) -> None:
        if self.footer:
            line = self.footer[0].line
            self.source.notes["footer"] = f"Line {line} starts a footer, which is left out."

    def _classify(self, row: TextRow) -> str:
        cells, types = row.cells, self.layout.types
        lead = cell_type(cells[self.lead]) if self.lead < len(cells) else CellType.EMPTY
        if list(cells) == self.layout.header and lead is CellType.TEXT:
            return "header"
        if lead in VALUES:
            return "record"
        filled = row.filled
        if not filled:
            return "empty"
        if row.is_comment and (types[0] is not CellType.TEXT or len(filled) == 1):
            return "comment"
        if lead is CellType.TEXT and types[self.lead] is CellType.STAMP:
            summed = cells[self.lead].strip(" :").lower() in TOTALS
            if summed or all(cell_type(cell) is not CellType.NUMBER for cell in cells):
                return "words"
        if lead is CellType.TEXT and self.lead < self.time < len(cells) and self._is_untimed(cells):
            return "words"
        alone = lead is CellType.TEXT and len(cells) == 1 and len(self.names) > 1
        return "words" if alone else "record"

    def _is_untimed(self, cells: Sequence[str]) -> bool:
        """Whether a row that starts with a label is a total, or has a count in place of a time."""
        stamp = cell_type(cells[self.time])
        if stamp is CellType.STAMP:
            return False
        rest = [cell for i, cell in enumerate(cells) if i not in (self.lead, self.time)]
        bare = stamp is not CellType.EMPTY and all(map(is_padding, rest))
        return bare or cells[self.lead].strip(" :").lower() in TOTALS

    def _records(self, rows: Sequence[TextRow]) -> Iterator[TextRow]:
        notes, width = self.source.notes, max(self.layout.names) + 1
        for row in rows:
            if row.line < self.layout.start:
                continue
            kind = self._classify(row)
            if self.footer and (kind == "record" or len(self.footer) > LONGEST_FOOTER):
                line, cells = self.footer[0]
                text = " ".join(cells).strip()
                raise self.source.problem(
                    line, f"{text!r:.60} is not a record of this table. Remove or mend it."
                )
            if kind == "words":
                self.footer.append(row)
            elif kind == "empty":
                if not self.labelled and max(len(row.cells), 1) >= width:
                    self.gaps.append(row.line)
            elif kind != "record":
                notes.setdefault(
                    kind, f"A {kind} among the records is left out, first on line {row.line}."
                )
            else:
                yield from (TextRow(line, [""] * width) for line in self.gaps)
                self.gaps.clear()
                yield row if len(row.cells) == len(self.names) == width else self._fit(row, width)

    def _fit(self, row: TextRow, width: int) -> TextRow:
        for i in row.filled:
            if i not in self.layout.names:
                raise self.source.problem(
                    row.line,
                    f"cell {i + 1}, {row.cells[i]!r:.40}, has no column in the header. Quote text "
                    "that holds the separator, or give --separator or --header-line.",
                )
        if len(row.cells) < width and self.source.kind == "csv":
            self.source.notes.setdefault(
                "short", f"Line {row.line} is the first that ends early; its last cells are gaps."
            )
        return TextRow(row.line, [*row.cells, *[""] * (width - len(row.cells))])
