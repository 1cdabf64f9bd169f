"""Tell the header from titles above it and from units below. `types` are the records' own."""

from collections.abc import Callable, Sequence
from itertools import zip_longest

from streamfilter.codecs.gateways.grades import WORDS, Grade
from streamfilter.files.sheet.cell_types import VALUES, CellType, cell_type
from streamfilter.files.sheet.text_rows import TextRow, usual_width


def find_header(
    rows: list[TextRow], body: Sequence[TextRow], types: list[CellType]
) -> TextRow | None:
    """The first of the full rows of names that stand together above the first record."""
    width, whole = usual_width(body), body[:-1] or body  # the last row may be cut short
    shortest = min(width, *(len(row.cells) for row in whole))
    first = next((i for i, row in enumerate(rows) if is_record(row, types, shortest)), None)
    if first is None:
        return max(rows, key=_fullness)
    used = len({i for row in whole for i in row.filled})
    full = [row for row in rows[:first] if _fullness(row) >= max(used - 1, min(used, 2))]
    if not full and used == 2:  # one sensor, beside a nameless time or index
        full = [row for row in rows[:first] if row.filled == [1] and not row.has_value]
    if not full:
        if _names_by_number(rows[first], body):
            return rows[first]
        return max((row for row in rows[:first] if _fullness(row) > 1), key=_fullness, default=None)
    full = _preferring(full, lambda row: row.filled[-1] < width)
    full = [row for row in full if not row.is_comment] or full[-1:]
    full = _preferring(full, lambda row: not row.has_value)
    while _has_break(full):
        full.pop(0)
    full = _preferring(full, lambda row: not _is_bracketed(row))
    return _preferring(full, lambda row: _fullness(row) >= used or not row.cells[0])[0]


def is_record(row: TextRow, types: list[CellType], fewest: int = 1) -> bool:
    pairs = [(cell_type(row.cells[i]), types[i]) for i in row.filled]
    opens_with_name = pairs[0][0] is CellType.TEXT and pairs[0][1] is not CellType.TEXT
    agrees = any(seen is usual and seen in VALUES for seen, usual in pairs)
    return agrees and len(row.cells) >= fewest and not opens_with_name and not row.is_comment


def is_units(row: TextRow, types: list[CellType]) -> bool:
    """Words over columns of values, with no time stamp. A unit may be `1`."""
    pairs = [(cell_type(row.cells[i]), types[i]) for i in row.filled if row.cells[i].strip() != "1"]
    over_values = [row.cells[i] for i in row.filled if types[i] in VALUES]
    one_word = len(over_values) > 1 and len(set(over_values)) == 1 and len(over_values[0]) > 5
    failing = one_word or any(cell.lower().startswith(WORDS[Grade.BAD]) for cell in over_values)
    return (
        all(seen not in VALUES for seen, _ in pairs)
        and any(seen is CellType.TEXT and usual in VALUES for seen, usual in pairs)
        and not (failing and CellType.STAMP not in types)  # "Bad", or "Shutdown" from every sensor
    )


def with_groups(groups: TextRow, names: TextRow, types: list[CellType]) -> list[str]:
    """Titles such as `Pump 2.flow`. A group's name reaches to the next, as a merged cell does."""
    titles, group = [], ""
    for above, name, kind in zip_longest(groups.cells, names.cells, types, fillvalue=""):
        above, name = str(above).strip(), str(name).strip()
        group = above or group
        if name and group and kind is not CellType.STAMP:
            titles.append(f"{group}.{name}")
        else:
            titles.append(name or above)
            group = group if name else ""
    return titles[: max(len(groups.cells), len(names.cells))]


def _fullness(row: TextRow) -> int:
    return len(row.filled)


def _preferring(rows: list[TextRow], wanted: Callable[[TextRow], bool]) -> list[TextRow]:
    return list(filter(wanted, rows)) or rows


def _has_break(rows: Sequence[TextRow]) -> bool:
    """Whether other lines stand between these rows."""
    lines = len(rows) + sum(cell.count("\n") for row in rows for cell in row.cells)
    return rows[-1].line - rows[0].line >= lines


def _is_bracketed(row: TextRow) -> bool:
    return sum(row.cells[i].lstrip()[:1] in "[(" for i in row.filled) * 2 > _fullness(row)


def _names_by_number(row: TextRow, body: Sequence[TextRow]) -> bool:
    """Sensors may be named 0, 1, 2, or by whole numbers above fractions."""
    names = [
        row.cells[i].strip() for i in row.filled if cell_type(row.cells[i]) is not CellType.TEXT
    ]
    if len(names) < 2 or len(set(names)) < len(names) or not all(map(str.isdecimal, names)):
        return False
    counted = names == [str(i) for i in range(len(names))]
    cells = [cell for other in body for cell in other.cells if cell_type(cell) is CellType.NUMBER]
    fractions = sum(not cell.strip(" -").isdecimal() for cell in cells)
    return counted or fractions > 0.9 * len(cells)
