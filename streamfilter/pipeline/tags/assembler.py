"""Cut readings into rows by event time. The order in which they arrive changes no row."""

from collections.abc import Iterable, Iterator
from heapq import heapify, heappop, heappush
from itertools import chain
from math import inf
from statistics import median_low

from msgspec import Struct, field

from streamfilter.codecs.gateways.mapping import Reading
from streamfilter.pipeline.tags.expected import DISTRUST, SLOW, Expected

WAIT = 2  # periods that a row waits at first for late readings
REACH_PERIODS, REACH_SECONDS = 10, 60.0  # a learned wait grows to the longer of these, at most
FEWEST = 3  # laps that make a period, late readings that lengthen the wait, stamps that move time
RESTART_ROWS, RESTART_READINGS = 8, 32  # this much long overdue, in a row: the clock was set back


class PeriodEstimate(Struct):
    """Learns the period from laps, each the time that it takes for some tag to come again."""

    laps: list[float] = []
    tags: dict[str, None] = {}
    start: float = 0.0

    def add(self, time: float, tags: Iterable[str]) -> None:
        """Take the tags of the next instant."""
        new = dict.fromkeys(tags)
        if not self.tags.keys().isdisjoint(new) or len(self.tags) > 50_000:
            if time > self.start:
                self.laps = [*self.laps[-14:], time - self.start]
            self.tags = {}
        if not self.tags:
            self.start = time
        self.tags |= new

    def period(self) -> float | None:
        return median_low(self.laps) if len(self.laps) >= FEWEST else None


class Progress(Struct):
    """All that an assembler knows, beside the readings that wait."""

    pace: PeriodEstimate
    period: float | None = None
    closed: float | None = None  # readings up to this time are late
    recent: list[float] = []  # the times that came since the present last moved
    looks: int = 0  # how often it has moved
    born: dict[float, int] = {}  # `looks` when each waiting instant came
    width: int = 0  # of the last row
    lags: list[float] = []  # how late the last late readings were
    overdue: int = 0  # readings in a row that were too late to wait for
    now: float = 0.0
    expected: Expected = field(default_factory=Expected)


class Assembler:
    """A row starts at the earliest waiting reading. It ends where a tag comes again, or at a pause.

    The time now is the median of the latest stamps, so that a wrong one closes nothing.
    """

    def __init__(self, period: float | None, wait: float | None, on_change: bool) -> None:
        self.set_period, self.set_wait, self.on_change = period, wait, on_change
        self.closes_early = wait is None
        self.format_1 = False  # see TagPipeline.replay_format_1
        self.progress = Progress(PeriodEstimate())
        self.instants: dict[float, list[Reading]] = {}
        self._times: list[float] = []  # a heap of the instants

    @property
    def period(self) -> float | None:
        return self.set_period or self.progress.period

    @property
    def wait(self) -> float:
        if self.set_wait is not None:
            return self.set_wait
        lags = sorted(self.progress.lags)
        return max(WAIT * (self.period or 0), 1.25 * lags[-FEWEST] if len(lags) >= FEWEST else 0)

    @property
    def reach(self) -> float:
        """A stamp further than this from the present is not waited for."""
        return max(REACH_PERIODS * (self.period or 0), REACH_SECONDS, self.set_wait or 0)

    @property
    def set_back(self) -> bool:
        """Whether the source's clock seems to have been set back for good."""
        return self.progress.overdue >= max(RESTART_ROWS * self.progress.width, RESTART_READINGS)

    def add(self, reading: Reading, time: float) -> bool:
        """False if the reading's row is closed."""
        progress = self.progress
        late = progress.closed is not None and time <= progress.closed and time not in self.instants
        if progress.expected.tags:
            progress.expected.awaited.pop(reading.tag, None)
            if late or time < progress.now - (self.period or 0) / 2:
                progress.expected.distrust = DISTRUST
        if late:
            lag = max(progress.now, progress.closed or 0) - time
            if lag > self.reach:
                progress.overdue += 1
            else:
                progress.lags = [*progress.lags[-63:], lag]
            return False
        progress.overdue = 0
        progress.recent.append(time)
        self.hold(reading, time)
        return True

    def hold(self, reading: Reading, time: float) -> None:
        if time not in self.instants:
            self.instants[time] = []
            self.progress.born.setdefault(time, self.progress.looks)
            heappush(self._times, time)
        self.instants[time].append(reading)

    def advance(self) -> bool:
        """Move the present on, about once a row. True if it was done now."""
        progress = self.progress
        if len(progress.recent) < max(progress.width, FEWEST):
            return False
        progress.now, progress.recent = median_low(progress.recent), []
        progress.looks += 1
        if not self.period:
            self._guess_period()
        return True

    def _guess_period(self) -> None:
        pace = PeriodEstimate()
        for time in sorted(self.instants):
            pace.add(time, (reading.tag for reading in self.instants[time]))
            if len(pace.laps) > FEWEST:  # the last may end in a row that is still filling
                self.progress.period = median_low(pace.laps[:FEWEST])
                break
        sizes = sorted(map(len, self.instants.values()))
        self.progress.width = sum(sizes if self.format_1 else sizes[:-1]) // 8

    def due(self) -> Iterator[list[Reading]]:
        """The rows whose wait is over."""
        while self._times and (period := self.period):
            if self._times[0] + period + self.wait > self.progress.now:
                return
            yield self.cut()

    def is_complete(self) -> bool:
        """Whether the earliest row of a slow and orderly stream has all its tags."""
        expected = self.progress.expected
        if not expected.tags or not self._times or not self.closes_early or self.format_1:
            return False
        return expected.is_complete(self._times[0], self.period or 0)

    def strays(self) -> Iterator[Reading]:
        """Readings stamped far ahead, which the other stamps have not followed."""
        progress = self.progress
        while progress.born and self.period:
            time, born = next(iter(progress.born.items()))
            if time - progress.now <= self.reach or progress.looks - born <= FEWEST:
                return
            self._times.remove(time)
            heapify(self._times)
            del progress.born[time]
            yield from self.instants.pop(time)

    def cut(self) -> list[Reading]:
        """Close the earliest row. A tag may be in it twice, with one stamp."""
        progress, period = self.progress, self.period or inf
        row: list[Reading] = []
        seen: set[str] = set()
        start = end = self._times[0]
        while self._times:
            time = self._times[0]
            tags = [reading.tag for reading in self.instants[time]]
            pause = time - start >= 1.5 * period or time - end >= period / 2
            if row and (pause or not seen.isdisjoint(tags)):
                break
            end = heappop(self._times)
            row += self.instants.pop(end)
            del progress.born[end]
            seen.update(tags)
            progress.pace.add(end, tags)
        progress.period = progress.pace.period() or progress.period
        most = inf if self.format_1 else 2 * progress.width + FEWEST  # one-off tags hold nothing up
        progress.width = int(min(len(seen), most))
        if end <= progress.now + self.reach or not self.period:  # else its stamp may be wrong
            progress.closed = max(end, start + (self.period or 0) / 2)
        if self.closes_early and (self.period or 0) >= SLOW:
            self._expect(start, row, len(seen) < len(row))
        elif progress.expected.tags:
            progress.expected = Expected()
        return row

    def _expect(self, start: float, row: list[Reading], repeats: bool) -> None:
        expected = self.progress.expected
        expected.add_row(start, {r.tag: None for r in row}, self.period or SLOW, self.on_change)
        if repeats:
            expected.distrust = DISTRUST
        if not expected.distrust:
            for reading in chain.from_iterable(self.instants.values()):
                expected.awaited.pop(reading.tag, None)

    def restart(self) -> None:
        """Accept any time again. Call it with no reading waiting."""
        self.progress = Progress(PeriodEstimate(self.progress.pace.laps), self.progress.period)


def layers(row: list[Reading]) -> Iterator[dict[str, Reading]]:
    """A row's first reading of each tag, then the second ones with the same stamp, and so on."""
    stacked: list[dict[str, Reading]] = [{reading.tag: reading for reading in row}]
    if len(stacked[0]) < len(row):
        stacked, counts = [], dict.fromkeys(stacked[0], 0)
        for reading in row:
            if counts[reading.tag] == len(stacked):
                stacked.append({})
            stacked[counts[reading.tag]][reading.tag] = reading
            counts[reading.tag] += 1
    return iter(stacked)
