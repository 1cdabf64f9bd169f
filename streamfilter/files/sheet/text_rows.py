"""Rows of cells, and what the records among them look like."""

from collections import Counter
from collections.abc import Sequence
from statistics import mode
from typing import NamedTuple

from streamfilter.files.sheet.cell_types import VALUES, CellType, cell_type, is_padding

BODY = 30  # the sample's last rows, which show what a record looks like


class TextRow(NamedTuple):
    line: int
    cells: Sequence[str]

    @property
    def filled(self) -> list[int]:
        return [i for i, cell in enumerate(self.cells) if not is_padding(cell)]

    @property
    def is_comment(self) -> bool:
        return bool(self.cells) and self.cells[0][:2] in ("#", "# ", "##")

    @property
    def has_value(self) -> bool:
        return any(cell_type(cell) in VALUES for cell in self.cells)


def body_of(rows: Sequence[TextRow]) -> Sequence[TextRow]:
    """Rows that are surely records: the last ones with a value."""
    last = rows[len(rows) // 2 :][-BODY:]
    return [row for row in last if row.has_value and not row.is_comment] or rows[-1:]


def usual_width(rows: Sequence[TextRow]) -> int:
    return mode(len(row.cells) for row in rows)


def usual_type(rows: Sequence[TextRow], position: int) -> CellType:
    types = Counter(cell_type(row.cells[position]) for row in rows if position < len(row.cells))
    del types[CellType.EMPTY]
    return max(types, key=lambda seen: (types[seen], seen in VALUES), default=CellType.EMPTY)
