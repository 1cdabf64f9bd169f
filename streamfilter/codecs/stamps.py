"""Read time stamps as seconds since 1970. A stamp without a zone is taken as UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

from streamfilter.base.errors import UserError
from streamfilter.codecs.cells import number

EPOCH_UNITS = ((1e11, 1), (1e14, 1e3), (1e17, 1e6), (2**63, 1e9))  # below this size: ticks a second
DAY_AND_MONTH = re.compile(r"\s*(\d\d?)([-/.])(\d\d?)\2\d{2,4}\b")
DOTTED_TIME = re.compile(r"(?<= )(\d\d?)\.(\d\d)\.(\d\d)$")
ORIGIN = datetime(1970, 1, 1)


class StampReader:
    """Reads ISO 8601, epoch numbers in any unit, and dates as people write them."""

    def __init__(self, dates: str | None = None) -> None:
        self.dates = dates  # "day-first" or "month-first"
        self._last: tuple[Any, float | None] = (None, None)

    def seconds(self, cell: Any) -> float | None:
        """None if the cell is no time stamp, or may be two different ones."""
        last, seconds = self._last
        if type(cell) is not type(last) or cell != last:
            seconds = self._read(cell)
            self._last = (cell, seconds)
        return seconds

    def settle_dates(self, cells: Iterable[Any]) -> None:
        """Learn from a column of stamps whether the day or the month comes first."""
        doubtful = None
        for cell in () if self.dates else cells:
            if isinstance(cell, str) and (match := DAY_AND_MONTH.match(cell)):
                self.dates, doubtful = _order(match), cell
                if self.dates:
                    return
        if doubtful:
            raise UserError(
                f"the date {doubtful!r} may have its day or its month first. Say which: "
                "--dates day-first or --dates month-first (file.dates in a configuration)."
            )

    def _read(self, cell: Any) -> float | None:
        if (ticks := number(cell)) == ticks:
            return next((ticks / unit for size, unit in EPOCH_UNITS if abs(ticks) < size), None)
        with suppress(ValueError, ArithmeticError):
            moment = self._parse(cell) if isinstance(cell, str) else cell
            if isinstance(moment, datetime):
                return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
            if isinstance(moment, date):
                return (moment - ORIGIN.date()).total_seconds()
        return None

    def _parse(self, text: str) -> datetime | None:
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        match = DAY_AND_MONTH.match(text)
        order = match and (self.dates or _order(match))
        if len(text) > 60 or (match and not order) or not re.search(r"\d[-/.: ]+\w", text):
            return None
        from dateutil.parser import parse

        text = DOTTED_TIME.sub(r"\1:\2:\3", text)
        return parse(text, default=ORIGIN, dayfirst=order == "day-first", ignoretz=True)


def _order(written: re.Match[str]) -> str | None:
    if int(written[3]) > 12:
        return "month-first"
    return "day-first" if int(written[1]) > 12 or written[2] == "." else None
