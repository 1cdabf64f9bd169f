"""Where the table lies in the first rows of a file, and what its columns are called."""

from collections.abc import Sequence
from typing import NamedTuple

from streamfilter.base.errors import UserError
from streamfilter.files.input_file import InputFile
from streamfilter.files.sheet.cell_types import CellType, is_padding
from streamfilter.files.sheet.header import find_header, is_record, is_units, with_groups
from streamfilter.files.sheet.text_rows import BODY, TextRow, body_of, usual_type, usual_width

SAMPLE = 1000  # rows from which a file's habits are learned
MOST_COLUMNS = 50_000
MOST_UNIT_ROWS = 3


class SheetLayout(NamedTuple):
    names: dict[int, str]  # by position; columns with neither a name nor a value are left out
    header: list[str]  # as typed, to know it when it comes again
    width: int  # cells in a usual line
    start: int  # the first line that may hold a record
    types: list[CellType]  # what most cells look like, by position

    @property
    def is_labelled(self) -> bool:
        """Whether a record says what it is. If not, its place in the file is its time."""
        timed = any("time" in name.lower() for name in self.names.values())
        return timed or any(self.types[i] in (CellType.STAMP, CellType.TEXT) for i in self.names)


def find_layout(sample: Sequence[TextRow], source: InputFile) -> SheetLayout:
    rows = [row for row in sample if not all(map(is_padding, row.cells))]
    if not rows:
        raise UserError(f"{source.name} is empty.")
    widest = max(len(row.cells) for row in rows)
    if widest > MOST_COLUMNS:
        raise UserError(f"{source.name} has over {MOST_COLUMNS:,} columns. Split it.")
    body = body_of(rows)
    types = [usual_type(body, i) for i in range(widest + 1)]
    header = _header(rows, body, types, source)
    below = [row for row in rows if row.line > header.line]
    start = header.line + 1
    while below[1:] and start <= header.line + MOST_UNIT_ROWS and is_units(below[0], types):
        source.notes["units"] = f"Units or notes are left out, down to line {below[0].line}."
        start = below.pop(0).line + 1
    titles = _titles(header, [row for row in rows if row.line < start], types, source)
    titles[0] = titles[0].removeprefix("# ").strip()
    if _has_row_names(titles, below[:BODY], types):
        titles.insert(0, "")
        source.notes["row names"] = (
            "Each row has one cell more than the header, so its first is taken for a row name, as "
            "from R. If a name is lacking elsewhere, add it."
        )
    names = _distinct(_names(titles, below, types), set(titles), source)
    return SheetLayout(names, list(header.cells), usual_width(body), start, types)


def _header(
    rows: list[TextRow], body: Sequence[TextRow], types: list[CellType], source: InputFile
) -> TextRow:
    """A table without one gets an empty header, just above its first record."""
    line = source.settings.header_line
    if line is None:
        header = find_header(rows, body, types)
    else:
        header = next((row for row in rows if row.line == line), None)
        if line and header is None:
            raise source.problem(line, "--header-line names this line, but it is empty.")
    if header is None:
        first = next((row for row in rows if is_record(row, types)), rows[0])
        source.notes["header"] = (
            f"Line {first.line} is a record, so the columns are numbered. "
            "--header-line N names a header."
        )
        return TextRow(first.line - 1, [""] * usual_width(body))
    if rows[0].line < header.line:
        source.notes["title"] = f"The header is line {header.line}; what is above it is left out."
    return header


def _titles(
    header: TextRow, top: list[TextRow], types: list[CellType], source: InputFile
) -> list[str]:
    """The header's cells or, where they repeat, what tells them apart in a row next to it."""
    titles = [cell.strip() for cell in header.cells]
    beside = {row.line - header.line: row for row in top if not row.has_value}
    for pair in (beside.get(-1), header), (header, beside.get(1)):
        if _repeats(titles) and pair[0] and pair[1]:
            joined = with_groups(pair[0], pair[1], types)
            if not _repeats(joined):
                lines = f"Lines {pair[0].line} and {pair[1].line}"
                source.notes["title"] = f"{lines} name the columns together, as {joined[-1]!r}."
                if pair[1] is top[-1]:
                    source.notes.pop("units", None)
                return joined
    return titles


def _repeats(titles: list[str]) -> bool:
    named = [title for title in titles if title]
    return len(set(named)) < len(named)


def _has_row_names(titles: list[str], rows: Sequence[TextRow], types: list[CellType]) -> bool:
    """R leaves the column of row names out of the header."""
    if not rows or any(len(row.cells) != len(titles) + 1 for row in rows):
        return False
    firsts = {row.cells[0] for row in rows}
    numbered = all(map(str.isdecimal, firsts)) or types[:2] == [CellType.TEXT, CellType.STAMP]
    return numbered and len(firsts) == len(rows) and types[len(titles)] is not CellType.EMPTY


def _names(titles: list[str], rows: Sequence[TextRow], types: list[CellType]) -> dict[int, str]:
    names = {}
    for i, title in enumerate(titles):
        if not is_padding(title):
            names[i] = title
        elif any(i < len(row.cells) and not is_padding(row.cells[i]) for row in rows):
            counts = i == 0 and _counts([row.cells[0] for row in rows[:5]])
            names[i] = (
                "time" if types[i] is CellType.STAMP else "index" if counts else f"column_{i + 1}"
            )
    return names


def _counts(cells: list[str]) -> bool:
    return all(cell == str(n) for n, cell in enumerate(cells, int(cells[0] == "1")))


def _distinct(names: dict[int, str], typed: set[str], source: InputFile) -> dict[int, str]:
    """The second `flow` is `flow_2`, unless the file has a column of that name."""
    taken: dict[str, int] = {}  # the last number that each name was given
    for i, title in names.items():
        name = title
        while name in taken or (name != title and name in typed):
            taken[title] += 1
            name = names[i] = f"{title}_{taken[title]}"
        taken[name] = 1
        if name != title:
            note = f"Two columns are named {title!r}; the later is {name!r}."
            source.notes.setdefault("same name", note)
    return names
