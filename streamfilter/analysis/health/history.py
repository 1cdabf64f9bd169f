"""One stream's or one tag's failures, downtime and forecast."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from streamfilter.analysis.document import Figures
from streamfilter.analysis.health.flags import STAMPS, Flags
from streamfilter.base.errors import UserError
from streamfilter.codecs.cells import label
from streamfilter.codecs.quality import CAUSES
from streamfilter.codecs.stamps import StampReader
from streamfilter.config.settings.input import seconds
from streamfilter.models.health import DowntimeHistory, bad_readings

EARLIEST = 1e8  # seconds since 1970; a smaller "time" is a count, in a unit that is not known


class Period(NamedTuple):
    """How far to look ahead: in one of these, or by default a twelfth of the file."""

    records: int | None = None
    seconds: float | None = None

    @classmethod
    def read(cls, text: str | None) -> "Period":
        if text is None:
            return cls()
        if not (length := seconds(text)) or length > 1e12:
            raise UserError(f"--period must be records or a time, such as 500 or 7d, not {text!r}.")
        return cls(int(text)) if text.isdecimal() else cls(seconds=length)


class SensorHistory:
    """One stream's or one tag's downtime, with its causes and the time between its records."""

    def __init__(self, lasting: int, period: Period, dates: str | None) -> None:
        self.downtime, self.period = DowntimeHistory(lasting, period.records), period
        self.causes = np.zeros((0, len(CAUSES)), np.int64)
        self.clock, self.times = StampReader(dates), np.empty(0)
        self.sensors: Sequence[str] = ()
        self.heard: set[str] = set()

    def add(self, flags: Flags) -> None:
        if self.downtime.rows < STAMPS:
            self.times = np.append(self.times, self._instants(flags.stamps))
            if self.period.seconds and self.step:
                self.downtime.period = max(round(self.period.seconds / self.step), 1)
        self.sensors, bad = flags.sensors, bad_readings(flags.flag, flags.cause)
        self.heard |= {*flags.sensors} - {*flags.blank}
        self.downtime.add(bad)
        self.causes = np.pad(self.causes, [(0, len(self.sensors) - len(self.causes)), (0, 0)])
        np.add.at(self.causes, (bad.nonzero()[1], flags.cause[bad]), 1)

    @property
    def step(self) -> float | None:
        """The usual seconds between records, if their stamps tell."""
        step = round(float(np.median(np.diff(self.times))), 6) if len(self.times) > 1 else 0.0
        return step if step > 0 else None

    @property
    def mixed(self) -> bool:
        """Whether stamps repeat or go back as often as they do where streams are interleaved."""
        return len(self.times) > 9 and bool(np.mean(np.diff(self.times) <= 0) > 0.3)

    def indicators(self, stream: str) -> Iterator[Figures]:
        downtime, step = self.downtime, self.step
        if self.period.seconds and not step and downtime.rows > 1:
            raise UserError("the time between records is unknown. Give --period in records.")
        ahead = downtime.forecast()
        counts = "records", "downtime", "incidents", "failures", "mttr", "mtbf", "down_for"
        columns = {name: getattr(downtime, name).tolist() for name in counts}
        for s, sensor in enumerate(self.sensors):
            causes = sorted(zip(self.causes[s].tolist(), CAUSES, strict=True), reverse=True)
            forecast = ahead and {
                "period": ahead.period,
                "downtime": round(float(ahead.expected[s]), 1),
                "low": int(ahead.low[s]),
                "high": int(ahead.high[s]),
            }
            yield {
                "stream": stream,
                "sensor": sensor,
                "ever_read": sensor in self.heard,
                **{name: column[s] for name, column in columns.items()},
                "causes": {cause: count for count, cause in causes if count},
                "forecast": forecast,
                "seconds_per_record": step,
            }

    def _instants(self, stamps: Sequence[Sequence[Any]]) -> list[float]:
        """From a date and a time of day where a record has both, else from its first stamp."""
        for cells in [" ".join(map(label, s[:2])) for s in stamps], [s[0] for s in stamps if s]:
            with suppress(UserError):  # ambiguous dates leave durations in records
                self.clock.settle_dates(cells)
                if instants := [t for t in map(self.clock.seconds, cells) if t and t > EARLIEST]:
                    return instants
        return []
