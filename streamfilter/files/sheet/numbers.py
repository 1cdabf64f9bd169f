"""Respell numbers as people write them (`1.234,5`, `1 234`, `−3`, `(3)`) in the plain way."""

from collections.abc import Collection, Sequence
from statistics import mode

import pyarrow as pa
import pyarrow.compute as pc

from streamfilter.files.input_file import InputFile
from streamfilter.files.sheet.cell_types import ADDRESS, may_hold
from streamfilter.files.sheet.table_builder import Chunk

SPACES = "'’ \xa0\u202f"
ODD_BYTES = b",' \t(\xc2\xe2\xef"  # one is in every spelling but the plain one, and `3-`
MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal and the thousands mark


def _spelling(decimal: str, thousands: str) -> str:
    whole = rf"([1-9]\d{{0,2}}([{thousands}{SPACES}]\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}}|\d+)"
    number = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"
    return rf"^[\s\xa0]*([-+−]?{number}|{number}-|\({number}\))[\s\xa0]*$"


SPELLINGS = {name: _spelling(*marks) for name, marks in MARKS.items()}


def is_number(column: pa.Array) -> pa.Array:
    """Which cells are numbers in some spelling."""
    spelled = pc.match_substring_regex(column, "|".join(SPELLINGS.values()))
    return pc.and_not(spelled, pc.match_substring_regex(column, ADDRESS))


class NumberFormat:
    """Learns the decimal mark from the first cells that can be read in one way only."""

    def __init__(self, source: InputFile, columns: Collection[str]) -> None:
        self.source, self.columns = source, columns
        self.decimal: str | None = source.settings.decimal
        self.own: dict[str, str] = {}  # columns that differ from the rest of the file

    def respell(self, chunk: Chunk) -> pa.Table:
        columns = dict(zip(chunk.table.column_names, chunk.table.columns, strict=True))
        written = chunk.table if chunk.written is None else chunk.written
        texts = {name: written[name].chunk(0) for name in self.columns}
        if self.decimal is None:
            self._learn(texts, chunk.lines)
        for name, text in texts.items():
            plain = _plain(text, self.own.get(name) or self.decimal or "point")
            if plain is not text:
                columns[name] = pc.coalesce(plain, columns[name])
        return pa.table(columns)

    def _learn(self, columns: dict[str, pa.Array], lines: Sequence[int]) -> None:
        votes, ambiguous = {}, []
        between_commas = self.source.kind == "csv" and self.source.separator == ","
        for name, column in columns.items():
            if not may_hold(column, b".,"):
                continue
            if between_commas and not may_hold(column, b","):
                votes[name] = "point"
                continue
            point, comma = (pc.match_substring_regex(column, s) for s in SPELLINGS.values())
            lead = pc.and_not(point, comma).true_count - pc.and_not(comma, point).true_count
            if lead:
                votes[name] = "point" if lead > 0 else "comma"
            elif (row := self._first_ambiguous(column, pc.and_(point, comma))) >= 0:
                ambiguous.append((row, column[row].as_py()))
        if votes:
            self.decimal = mode(sorted(votes.values(), reverse=True))  # a tie goes to the point
            self.own = {} if self.source.separator == "," else votes
            if "comma" in (self.decimal, *self.own.values()):
                self.source.notes["decimal"] = "Decimal commas are written as points."
        elif ambiguous:
            row, cell = min(ambiguous)
            raise self.source.problem(
                lines[row],
                f"{cell.strip()!r} may be a fraction or may be in the thousands. Name the decimal "
                "mark: --decimal point or --decimal comma.",
            )

    def _first_ambiguous(self, column: pa.Array, either: pa.Array) -> int:
        """The first `1,234`, or `1.234` among numbers like `987` between semicolons. Else -1."""
        hundreds = pc.match_substring_regex(column, r"^-?\d{3}$").true_count
        marks = r",|^-?\d\." if hundreds and self.source.separator == ";" else ","
        return pc.index(pc.and_(either, pc.match_substring_regex(column, marks)), True).as_py()


def _plain(column: pa.Array, decimal: str) -> pa.Array:
    """The column itself, if it needs no change."""
    point, thousands = MARKS[decimal]
    minus_last = may_hold(column, b"-") and pc.ends_with(column, "-").true_count
    if not minus_last and not may_hold(column, ODD_BYTES + thousands.encode()):
        return column
    typed = pc.utf8_normalize(column, "NFKC") if may_hold(column, b"\xef") else column  # `４２`
    plain = typed
    for old, new in (dict.fromkeys(f"{thousands}{SPACES}\t", "") | {point: ".", "−": "-"}).items():
        if old != new and may_hold(typed, old.encode()[-1:]):
            plain = pc.replace_substring(plain, old, new)
    if may_hold(plain, b"(") or pc.ends_with(plain, "-").true_count:
        plain = pc.replace_substring_regex(plain, r"^\(?(.+)[-)]$", r"-\1")
    return pc.if_else(pc.match_substring_regex(typed, SPELLINGS[decimal]), plain, column)
