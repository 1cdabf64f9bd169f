"""Read time stamps as seconds since 1970. A stamp without a zone is taken as UTC."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import repeat
from math import nan
from operator import contains, sub
from typing import Any

import numpy as np

from streamfilter.base.arrays import Codes, Floats
from streamfilter.base.errors import UserError
from streamfilter.codecs.cells import label, number, numbers

EPOCH_UNITS = ((1e11, 1), (1e14, 1e3), (1e17, 1e6), (2**63, 1e9))  # below this size: ticks a second
DAY_AND_MONTH = re.compile(r"\s*(\d\d?)([-/.])(\d\d?)\2\d{2,4}\b")
DOTTED_TIME = re.compile(r"(?<= )(\d\d?)\.(\d\d)\.(\d\d)$")
ISO_LAYOUT = re.compile(rb"(0000-00-00[T ]00:00:00(?:\.0{1,9})?)Z?")
HOUR = re.compile(r"[01]?\d|2[0-3]")
PAST_THE_HOUR = re.compile(r"([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?i:([ap])m)?")
ORIGIN, UTC_ORIGIN = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
DAY = 86_400
SERIAL = "serial"  # as `dates`: numbers are a spreadsheet's days
SERIAL_1970, SERIAL_1990, SERIAL_2060 = 25_569, 32_874, 58_441


class StampReader:
    """Reads ISO 8601, epoch numbers in any unit, and dates as people write them."""

    def __init__(self, dates: str | None = None) -> None:
        self.dates = dates  # "day-first", "month-first" or SERIAL
        self._last: tuple[Any, float | None] = (None, None)

    def seconds(self, cell: Any) -> float | None:
        """None if the cell is no time stamp, or may be two different ones."""
        last, seconds = self._last
        if type(cell) is not type(last) or cell != last:
            found = _seconds(cell, self.dates)
            seconds = found if found == found else None
            self._last = (cell, seconds)
        return seconds

    def times(self, cells: Sequence[Any]) -> Floats:
        """The same for many cells, with NaN for None."""
        with suppress(TypeError, ValueError, IndexError):
            if all(map(contains, cells, repeat(":"))):  # else digits could pass for a date
                origin = UTC_ORIGIN if datetime.fromisoformat(cells[0]).tzinfo else ORIGIN
                spans = map(sub, map(datetime.fromisoformat, cells), repeat(origin))
                return np.fromiter(map(timedelta.total_seconds, spans), float, len(cells))
        if set(map(type, cells)) <= {int, float, type(None)}:
            return from_epoch(numbers(cells, (len(cells),))[0], self.dates)
        return np.fromiter(map(_seconds, cells, repeat(self.dates)), float, len(cells))

    def of_record(self, record: dict[str, Any], names: Sequence[str]) -> float:
        """A lone record cannot repay the work in bulk."""
        if len(names) == 1:
            return _seconds(record.get(names[0]), self.dates)
        return self.of_records([record], names)[0] if names else nan

    def of_records(self, records: Sequence[dict[str, Any]], names: Sequence[str]) -> Floats:
        if len(records) == len(names) == 1:
            return np.array((self.of_record(records[0], names),))
        return combined(
            [self.times([r.get(name) for r in records]) for name in names], len(records)
        )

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


def are_serial_days(heading: str, column: Floats) -> bool:
    """Whether numbers that could also be a count of seconds are known to be a spreadsheet's dates.

    Their heading says so, or they fall on whole seconds only if they are days.
    """
    days = column[~np.isnan(column)]
    if not len(days) or days.min() < SERIAL_1990 or days.max() > SERIAL_2060:
        return False
    if re.search(r"(?<![a-z])dat(e|um)", heading.lower()) or "Date" in heading:
        return True
    as_days, as_seconds = (abs(ticks - ticks.round()) for ticks in (days * DAY, days * 1000))
    few_digits = np.allclose(days, days.round(5), rtol=0, atol=1e-9)  # 0.43 s off at most
    rounded = few_digits and (abs(days * 1440 - (days * 1440).round()) < 0.01).all()
    return len(days) >= 10 and as_seconds.max() > 0.005 and bool(rounded or as_days.max() < 0.05)


def _of_serial(days: Any) -> Any:
    """To the millisecond, as a spreadsheet keeps them. Below 1 it is a time of day."""
    return np.round((days - SERIAL_1970 * (days >= 1)) * DAY, 3)


def from_epoch(ticks: Floats, dates: str | None = None) -> Floats:
    if dates == SERIAL:
        return _of_serial(ticks)
    sizes, units = zip(*EPOCH_UNITS, strict=True)
    return ticks / np.array([*units, nan])[np.array(sizes).searchsorted(abs(ticks), "right")]


def from_iso(letters: Codes) -> Floats | None:
    """Rows of letters, if all are ISO 8601 in UTC and laid out alike. NumPy reads those fastest."""
    layout = np.where(letters - ord("0") < 10, np.uint8(ord("0")), letters)
    if not (match := ISO_LAYOUT.fullmatch(layout[0].tobytes())) or (layout != layout[0]).any():
        return None
    texts = np.ascontiguousarray(letters[:, : match.end(1)]).view(f"S{match.end(1)}")[:, 0]
    try:
        return texts.astype("datetime64[us]").astype(np.int64) / 1e6
    except ValueError:
        return None


def combined(times: Sequence[Floats], rows: int) -> Floats:
    """The times of no field, of one, or of a date's field and a time of day's."""
    if len(times) < 2:
        return times[0] if times else np.full(rows, nan)
    return np.where(times[1] >= DAY, times[1], times[0] + np.nan_to_num(times[1]))


def joined(stamps: Sequence[Sequence[Any]]) -> Any:
    """The same for the stamps as they were written."""
    if len(stamps) < 2:
        return stamps[0] if stamps else None
    return [f"{label(day)} {label(within)}" for day, within in zip(*stamps, strict=True)]


def restamped(like: Any, then: float, time: float) -> Any:
    """A stamp for `time`, written like one that stands for `then`. Other text becomes ISO 8601."""
    if isinstance(like, date):
        return like + timedelta(seconds=time - then)
    if (ticks := number(like)) == ticks and _of_ticks(ticks) == then:
        ticks = time * next(unit for size, unit in EPOCH_UNITS if abs(ticks) < size)
        new = ticks if isinstance(like, float) or round(ticks, 2) % 1 else round(ticks)
        return str(new) if isinstance(like, str) else new
    if ticks == ticks and _of_serial(ticks) == then:
        days = round(time / DAY + SERIAL_1970, 10)
        return str(days) if isinstance(like, str) else days
    try:
        moment = datetime.fromisoformat(like) + timedelta(seconds=time - then)
    except (TypeError, ValueError):
        return (ORIGIN + timedelta(seconds=time)).isoformat()
    text = moment.isoformat(" " if like[10:11] == " " else "T")
    return text.replace("+00:00", "Z") if like.endswith("Z") else text


def _seconds(cell: Any, dates: str | None) -> float:
    if dates == SERIAL:
        parts = (
            map(number, cell.split()[:2])
            if isinstance(cell, str) and cell.strip()
            else [number(cell)]
        )
        if (days := sum(parts)) == days:  # a date and a time of day may have been joined
            return float(_of_serial(days))
    if not isinstance(cell, str):
        ticks = number(cell)
        return _of_ticks(ticks) if ticks == ticks else _of_moment(cell)
    if ":" in cell and cell[4:5] == "-":
        try:
            moment = datetime.fromisoformat(cell)
            return (moment - (UTC_ORIGIN if moment.tzinfo else ORIGIN)).total_seconds()
        except ValueError:
            pass
    if len(cell) > 60:
        return nan
    written = cell if ":" in cell else DOTTED_TIME.sub(r"\1:\2:\3", cell)
    head, _, rest = written.partition(":")  # both parts recur, so each is read once
    if (past := _past_the_hour(rest)) and (hour := _hour(head, past[1], dates)) is not None:
        return hour + past[0]
    ticks = number(cell)
    return _of_ticks(ticks) if ticks == ticks else _of_text(cell, dates)


@lru_cache(maxsize=4096)
def _past_the_hour(text: str) -> tuple[float, str | None] | None:
    match = PAST_THE_HOUR.fullmatch(text)
    return match and (int(match[1]) * 60 + float(match[2] or 0), match[3])


@lru_cache
def _hour(text: str, half: str | None, dates: str | None) -> float | None:
    day, _, hour = text.rpartition(" ")
    if not HOUR.fullmatch(hour):
        return None
    hours = int(hour) % 12 + 12 * (half in "Pp") if half else int(hour)
    return hours * 3600 + (_of_text(day, dates) if day else 0)


def _of_ticks(ticks: float) -> float:
    return next((ticks / unit for size, unit in EPOCH_UNITS if abs(ticks) < size), nan)


def _of_moment(moment: Any) -> float:
    if isinstance(moment, datetime):
        try:
            return (moment - (UTC_ORIGIN if moment.tzinfo else ORIGIN)).total_seconds()
        except (ValueError, ArithmeticError):  # pandas' stamps have a narrower range
            return nan
    if isinstance(moment, time):
        return _seconds(moment.isoformat(), None)
    return (moment - ORIGIN.date()).total_seconds() if isinstance(moment, date) else nan


@lru_cache
def _of_text(text: str, dates: str | None) -> float:
    if dates == SERIAL and (days := number(text)) == days:
        return float(_of_serial(days))
    with suppress(ValueError):
        return _of_moment(datetime.fromisoformat(text))
    match = DAY_AND_MONTH.match(text)
    order = match and (dates or _order(match))
    if (match and not order) or not re.search(r"\d[-/.: ]+\w", text):
        return nan
    from dateutil.parser import parse

    with suppress(ValueError, ArithmeticError):
        return _of_moment(parse(text, default=ORIGIN, dayfirst=order == "day-first", ignoretz=True))
    return nan


def _order(written: re.Match[str]) -> str | None:
    if int(written[3]) > 12:
        return "month-first"
    return "day-first" if int(written[1]) > 12 or written[2] == "." else None
