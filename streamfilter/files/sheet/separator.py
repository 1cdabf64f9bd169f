"""Tell what separates the cells of a text."""

import csv
import io
import re
from itertools import islice
from typing import Any

from streamfilter.config.settings.file import SEPARATORS
from streamfilter.files.sheet.cell_types import VALUES, cell_type
from streamfilter.files.sheet.text_rows import TextRow, body_of, usual_width

DECLARED = re.compile(r'"?sep=(.)"?[ ,;\t]*(?=[\r\n])', re.IGNORECASE)  # Excel's first line
ONE_COLUMN = re.compile(r"[^\d,;|\t][^,;|\t\n]*(\n+-?\d+(,\d+)?)+\n*")  # with decimal commas


def find_dialect(text: str, chosen: str | None) -> dict[str, Any]:
    """The keywords for `csv.reader`."""
    lines = [line[:2000] for line in islice(io.StringIO(text, newline=None), 200)]
    if chosen:
        separator = SEPARATORS.get(chosen, chosen)
    elif declared := DECLARED.match(text):
        separator = declared[1]
    elif ONE_COLUMN.fullmatch("".join(lines)):
        separator = ";"
    else:
        separator = max(";\t|, ", key=lambda mark: _fitness(lines, mark))
    padded = separator == " " or any(f'{separator} "' in line for line in lines)
    return {"delimiter": separator, "skipinitialspace": padded}


def _fitness(lines: list[str], separator: str) -> tuple[bool, bool, float]:
    """Whether a separator cuts the lines into a table, and how well into cells that are values.

    A comma counts for less, as it also cuts `1,5;2,5` into numbers, and a space comes last.
    """
    cut = (
        next(csv.reader([line], delimiter=separator, skipinitialspace=separator == " "), [])
        for line in lines
    )
    rows = [row for row in (TextRow(0, cells) for cells in cut) if row.filled]
    if not rows:
        return False, False, 0
    body = body_of(rows)
    if usual_width(body) == 1:
        return False, False, float(separator == ";")
    named = any(
        len(row.filled) > 1 and cell_type(row.cells[row.filled[0]]) not in VALUES for row in rows
    )
    headless = cell_type(rows[0].cells[0]) in VALUES or rows[0].filled[0] > 0
    values = [cell_type(row.cells[i]) in VALUES for row in body for i in row.filled]
    share = round(sum(values) / len(values), 1)
    table = named or headless
    return table, table and separator != " ", (separator != " ") + share * (1 + (separator != ","))
