"""Read separated text into columns of strings."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from streamfilter.files.input_file import InputFile
from streamfilter.files.sheet.layout import SAMPLE, find_layout
from streamfilter.files.sheet.separator import DECLARED, find_dialect
from streamfilter.files.sheet.table_builder import Chunk, TableBuilder
from streamfilter.files.sheet.text_rows import TextRow

NOT_TEXT = re.compile(r'[\udc80-\udcff]|\0(?![\0,;|"\s])|^\0', re.M)  # zero bytes may pad a cell
SAMPLE_TEXT, FEWEST_ROWS = 1 << 19, 60
BLOCK_A_COLUMN, LARGEST_BLOCK = 1 << 17, 16 << 20


class CsvReader:
    """Arrow splits a block of full, one-line records. Any other block is read row by row."""

    def __init__(self, source: InputFile) -> None:
        self.source, self.texts = source, source.texts
        self.text, self.line = "", 1  # what is not yet taken, and the line on which it starts
        self.dialect: dict[str, Any] = {}
        self.unended: TextRow | None = None  # a last row with no line end

    def __iter__(self) -> Iterator[Chunk]:
        sample = self._sample()
        builder = TableBuilder(find_layout(sample, self.source), self.source)
        yield builder.of_rows(sample)
        if self.source.block >= BLOCK_A_COLUMN:  # each block has a fixed cost for each column
            wanted = min(builder.layout.width * BLOCK_A_COLUMN, LARGEST_BLOCK)
            self.source.block = max(self.source.block, wanted)
        while True:
            columns = self._split(builder.layout.width)
            if columns and builder.is_plain(columns):
                first, self.text = self.line, ""
                self.line += len(columns[0])
                yield builder.of_columns(columns, range(first, self.line))
            elif self.text:
                yield builder.of_rows(self._take())
            if not self._more():
                break
        if self.text:
            raise self.source.problem(self.line, 'a quotation mark (") opens and never closes.')
        if self.unended and builder.is_short(self.unended):
            raise self.source.problem(
                self.unended.line, "the file ends within this record: it is cut short."
            )
        builder.finish()

    def _more(self) -> bool:
        text = next(self.texts, "")
        if ("\0" in text or not text.isascii()) and (odd := NOT_TEXT.search(text)):
            line = self.line + (self.text + text[: odd.start()]).count("\n")
            raise self.source.problem(
                line,
                "this holds a zero byte, so it is damaged, or is not CSV or JSON text."
                if odd[0] == "\0"
                else f"this is not {self.source.encoding} text. Name the file's encoding, such as "
                "--encoding cp1252 for a file from Windows.",
            )
        self.text += text
        return bool(text)

    def _sample(self) -> list[TextRow]:
        """The first rows, or what a live pipe has sent once that holds a record."""
        while self._more() and _line_ends(self.text) <= self._sample_size():
            if self.source.byte_reader.idle:
                self._choose_separator()
                rows = self._rows(SAMPLE)[0]
                if rows[1:] and rows[-1].has_value:
                    break
        self._choose_separator()
        size = self._sample_size()
        if DECLARED.match(self.text):
            self._take(1)
        return self._take(size)

    def _sample_size(self) -> int:
        """Fewer rows where they are very wide."""
        if len(self.text) < SAMPLE_TEXT:
            return SAMPLE
        return min(max(_line_ends(self.text[:SAMPLE_TEXT]), FEWEST_ROWS), SAMPLE)

    def _choose_separator(self) -> None:
        self.dialect = find_dialect(self.text, self.source.settings.separator)
        self.source.separator = self.dialect["delimiter"]

    def _split(self, width: int) -> list[pa.Array]:
        text = self.text
        last = text[text.rfind("\n", 0, -1) + 1 :]
        if self.dialect["skipinitialspace"] or not text.endswith("\n") or last.count('"') % 2:
            return []
        names = [str(i) for i in range(width)]
        data = text.encode()
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(data),
                arrow_csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(data) + 1
                ),
                arrow_csv.ParseOptions(delimiter=self.source.separator, newlines_in_values=True),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return []
        if len(table) != data.count(b"\n"):
            return []
        return [column.chunk(0) for column in table.combine_chunks().columns]

    def _take(self, most: int | None = None) -> list[TextRow]:
        rows, lines, length = self._rows(most)
        if rows and length == len(self.text) and self.text[-1] not in "\r\n":
            self.unended = rows[-1]
        self.text, self.line = self.text[length:], self.line + lines
        return rows

    def _rows(self, most: int | None) -> tuple[list[TextRow], int, int]:
        """The whole rows at the start of the text, and how many lines and characters they fill."""
        lines = io.StringIO(self.text, newline="").readlines()
        reader = csv.reader([*lines, ""], **self.dialect)  # an open quote runs on into the ""
        rows, done = [], 0
        try:
            for cells in islice(reader, most):
                if reader.line_num > len(lines):
                    break
                if reader.line_num > done + 1:  # a stray quote must not swallow records
                    next(csv.reader(lines[done : reader.line_num], strict=True, **self.dialect))
                rows.append(TextRow(self.line + done, cells))
                done = reader.line_num
        except csv.Error:
            raise self.source.problem(
                self.line + done,
                'a quotation mark (") opens and never closes, or a cell is over 128 kB long.',
            ) from None
        return rows, done, sum(map(len, lines[:done]))


def _line_ends(text: str) -> int:
    return max(text.count("\n"), text.count("\r"))
