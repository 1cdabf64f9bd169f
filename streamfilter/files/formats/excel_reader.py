"""Read Excel workbooks (.xlsx)."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from datetime import date, time
from itertools import islice
from typing import Any

import openpyxl

from streamfilter.base.errors import UserError
from streamfilter.files.input_file import InputFile
from streamfilter.files.sheet.cell_types import CellType, Exact, cell_type
from streamfilter.files.sheet.layout import SAMPLE, find_layout
from streamfilter.files.sheet.table_builder import Chunk, TableBuilder
from streamfilter.files.sheet.text_rows import TextRow

MOST_ROWS = 1_048_576
MOST_INFLATION = 200  # real workbooks unpack to about ten times their size
WORKBOOK, STRICT = "xl/workbook.xml", b"purl.oclc.org/ooxml/spreadsheetml"
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    LookupError,
    SyntaxError,
    ValueError,
    TypeError,
    OSError,
    EOFError,
    RuntimeError,
)


def read_excel(source: InputFile) -> Iterator[Chunk]:
    warnings.filterwarnings("ignore", module="openpyxl")  # of styles and add-ins that it skips
    try:
        rows = _rows(_sheet(_workbook(source), source))
        sample = list(islice(rows, SAMPLE))
        width = max((len(row.cells) for row in sample), default=0)
        builder = TableBuilder(find_layout(_padded(sample, width), source), source)
        while sample:
            yield builder.of_rows(_padded(sample, width))
            sample = list(islice(rows, SAMPLE))
        builder.finish()
    except UserError:
        raise
    except DAMAGE as error:
        raise UserError(
            f"{source.name} is a ZIP archive but no whole .xlsx workbook ({error}). "
            "Unpack it, or save it again as .xlsx or CSV."
        ) from None


def _workbook(source: InputFile) -> Any:
    file = source.seekable()
    archive = zipfile.ZipFile(file)
    parts = archive.infolist()
    compressed = sum(part.compress_size for part in parts)
    if sum(part.file_size for part in parts) > MOST_INFLATION * compressed + (16 << 20):
        raise UserError(f"{source.name} unpacks to over {MOST_INFLATION} times its size.")
    if WORKBOOK in archive.namelist() and STRICT in archive.open(WORKBOOK).read(4096):
        raise UserError(
            f"{source.name} is saved as Strict Open XML, which is not read. Save it as an ordinary "
            "Excel workbook (.xlsx), or as CSV."
        )
    return openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)


def _sheet(workbook: Any, source: InputFile) -> Any:
    """The named sheet, or the only one that holds a table of numbers."""
    sheets, wanted = workbook.worksheets, source.settings.sheet
    if wanted is not None:
        fitting = [sheet for sheet in sheets if sheet.title.lower() == wanted.lower()]
    else:
        shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        fitting = [sheet for sheet in shown if _holds_numbers(sheet)] or shown[:1]
    if len(fitting) != 1:
        cause = "has several sheets of numbers" if fitting else f"has no sheet {wanted!r}"
        titles = ", ".join(repr(sheet.title) for sheet in fitting or sheets)
        raise UserError(f"{source.name} {cause}. Choose with --sheet from {titles}.")
    if len(sheets) > 1:
        source.notes["sheet"] = f"Read the sheet {fitting[0].title!r}; --sheet chooses another."
    return fitting[0]


def _holds_numbers(sheet: Any) -> bool:
    return (
        sum(CellType.NUMBER in map(cell_type, row.cells) for row in islice(_rows(sheet), 100)) > 2
    )


def _rows(sheet: Any) -> Iterator[TextRow]:
    sheet.reset_dimensions()  # some writers state a wrong size
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if line > MOST_ROWS:
            raise ValueError("it has more rows than Excel allows")
        yield TextRow(line, [as_text(value) for value in values])


def _padded(rows: list[TextRow], width: int) -> list[TextRow]:
    return [TextRow(line, [*cells, *[""] * (width - len(cells))]) for line, cells in rows]


def as_text(value: Any) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, float):
        return Exact(value)
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
