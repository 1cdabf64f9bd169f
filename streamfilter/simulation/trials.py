"""Known faults, laid over a user's recording, to measure the filter on that very plant.

Each trial starts from the filter as it stood at some row of the untouched recording. So a fault
meets a filter that no earlier trial has put on its guard.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest
from statistics import fmean
from typing import NamedTuple

import msgspec
import numpy as np

from streamfilter.base.arrays import Floats, Ints, Mask
from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Cause, Flag, Role, Verdicts
from streamfilter.filter.filter import Filter
from streamfilter.models.health import bad_readings
from streamfilter.simulation.faults import Fault, apply_faults
from streamfilter.simulation.scoring import WRITTEN, Errors, errors, estimates

SITES = 10  # the places in a recording at which each trial is made
LENGTHS = {
    Cause.SPIKE: 1,
    Cause.OFFSET: 40,
    Cause.DRIFT: 200,
    Cause.NOISE: 40,
    Cause.STUCK: 60,
    Cause.GAP: 40,
}
LONGEST = max(LENGTHS.values())
FIRST_SITE = 300  # at the earliest; a long recording leaves its first fifth for learning
FEWEST_ROWS = FIRST_SITE + LONGEST
SIZED = Cause.SPIKE, Cause.OFFSET, Cause.DRIFT  # the kinds whose smallest caught size is sought
SIZES = np.append(2 ** np.arange(-2.5, 5, 0.5), np.inf)  # in standard deviations; the last: never
RELIABLY = 0.8  # the share of sites at which a size must be caught
USUAL_SIZE = 4.0  # of the faults on which repairs are scored

Track = Callable[[Sequence[int]], Iterable[int]]  # yields the same, and shows the progress


class Result(msgspec.Struct):
    """One sensor, in its own units. Without trials, `smallest` and `errors` are empty."""

    sensor: str
    role: str
    readings: int
    changed: int  # readings replaced in the untouched recording
    sigma: float
    smallest: dict[str, float]  # infinite where no size was caught reliably
    caught: float  # the mean share of a fault's readings that got an estimate
    repaired: float  # and the share that had it written in their place
    errors: dict[str, float]  # by the names in Errors


class Repair(NamedTuple):
    """Of one fault: the shares of its readings, as in Result, and the errors on those caught."""

    caught: float
    repaired: float
    errors: Errors | None


class Readings(NamedTuple):
    values: Floats
    held: Mask  # repeated for a source that reports only changes
    good: Floats  # the values, less those that the filter found bad


class Site:
    """The filter as it stood before a row, and the readings from there on."""

    def __init__(self, filter_: Filter, readings: Readings, row: int) -> None:
        self._settings, self._snapshot = filter_.settings, filter_.snapshot()
        rows = slice(row, row + LONGEST)
        self._values, self._held = readings.values[rows], readings.held[rows]
        self._truth = readings.good[rows]
        self._row, self._past = row, readings.good[row - FIRST_SITE : row]
        self._untouched = self._run(self._values)
        # A trial needs a sensor that is healthy as the fault begins.
        self.fit = np.isfinite(self._truth[0]) & (self._untouched.flag[0] == Flag.GOOD)
        self.fit &= np.isfinite(self._past).any(axis=0)

    def smallest(self, kind: Cause, team: Ints, sigma: Floats) -> Floats:
        """The least of SIZES at which each sensor's fault is caught, by bisection."""
        step, index = len(SIZES) // 2, np.zeros(len(team), int)
        while step:
            verdicts = self._trial(kind, team, SIZES[index + step - 1] * sigma)
            index += step * ~self._caught(kind, verdicts)[team]
            step //= 2
        return SIZES[index] * sigma

    def repairs(self, kind: Cause, team: Ints, sigma: Floats) -> Iterator[Repair]:
        verdicts = self._trial(kind, team, sigma * (np.nan if kind == Cause.STUCK else USUAL_SIZE))
        for sensor, cleaned in zip(team, estimates(verdicts).T[team], strict=True):
            truth = self._truth[: LENGTHS[kind], sensor]
            known = np.isfinite(truth)
            done = known & np.isfinite(cleaned)
            written = done & np.isin(verdicts.flag[:, sensor], WRITTEN)
            score = errors(self._past[:, sensor], truth[done], cleaned[done]) if any(done) else None
            yield Repair(done.sum() / known.sum(), written.sum() / known.sum(), score)

    def _caught(self, kind: Cause, verdicts: Verdicts) -> Mask:
        """Most of the fault is newly flagged; of a drift, most of its last tenth."""
        rows = slice(LENGTHS[kind] * 9 // 10 if kind == Cause.DRIFT else 0, LENGTHS[kind])
        unflagged = (self._untouched.flag[rows] == Flag.GOOD) & np.isfinite(self._values[rows])
        flagged = (verdicts.flag[rows] != Flag.GOOD) & unflagged
        return 2 * flagged.sum(axis=0) > unflagged.sum(axis=0)

    def _trial(self, kind: Cause, team: Ints, sizes: Floats) -> Verdicts:
        """The site decides whether its faults point up or down."""
        sizes = sizes * np.random.default_rng(self._row).choice([-1, 1])
        values = self._values.copy()
        faults = [Fault(kind, i, 0, LENGTHS[kind], size) for i, size in enumerate(sizes)]
        values[:, team] = apply_faults(values[:, team], faults, self._row).values
        return self._run(values[: LENGTHS[kind]])

    def _run(self, values: Floats) -> Verdicts:
        filter_ = Filter.restore(self._snapshot, self._settings)
        filter_.frozen = True  # a refit would cost more than all the trials of a site
        return filter_.process(RowBatch.untimed(values, self._held[: len(values)]))


def evaluate(
    filter_: Filter, values: Floats, on_change: bool = False, track: Track = iter
) -> list[Result]:
    """Try each sensor of a filter on at least FEWEST_ROWS readings that it has not yet seen."""
    start = Filter.restore(filter_.snapshot(), filter_.settings)
    held = (values == np.vstack([values[:1] + np.nan, values[:-1]])) & on_change
    untouched = filter_.process(RowBatch.untimed(values, held))
    names, roles = filter_.sensors, filter_.roles()
    good = np.where(bad_readings(untouched.flag, untouched.cause), np.nan, values)
    sigma = np.ma.masked_invalid(good).std(axis=0).filled(0)
    tried = (sigma > 0) & [roles[name] == Role.SENSOR for name in names]
    smallest, repairs = _try(start, Readings(values, held, good), sigma, tried, track)
    return [
        Result(
            sensor=name,
            role=roles[name].name.lower(),
            readings=int(np.isfinite(values[:, i]).sum()),
            changed=int(((untouched.value[:, i] != values[:, i]) & ~np.isnan(values[:, i])).sum()),
            sigma=float(sigma[i]),
            smallest={k.name.lower(): _reliable(smallest[i][k]) for k in SIZED if repairs[i]},
            caught=fmean(repair.caught for repair in repairs[i]) if repairs[i] else np.nan,
            repaired=fmean(repair.repaired for repair in repairs[i]) if repairs[i] else np.nan,
            errors=_mean([repair.errors for repair in repairs[i] if repair.errors]),
        )
        for i, name in enumerate(names)
    ]


def _try(
    filter_: Filter, readings: Readings, sigma: Floats, tried: Mask, track: Track
) -> tuple[list[dict[Cause, list[float]]], list[list[Repair]]]:
    """For each sensor: the smallest size caught at each site, and the repair of each fault."""
    smallest: list[dict[Cause, list[float]]] = [{kind: [] for kind in SIZED} for _ in sigma]
    repairs: list[list[Repair]] = [[] for _ in sigma]
    length, done = len(readings.values), 0
    rows = np.linspace(max(FIRST_SITE, length // 5), length - LONGEST, SITES).astype(int)
    for row in track(rows.tolist()):
        filter_.process(RowBatch.untimed(readings.values[done:row], readings.held[done:row]))
        site, done = Site(filter_, readings, row), row
        for team in _teams(filter_, site.fit & tried):
            for kind in SIZED:
                for sensor, size in zip(team, site.smallest(kind, team, sigma[team]), strict=True):
                    smallest[sensor][kind].append(size)
            for kind in LENGTHS:
                for sensor, repair in zip(team, site.repairs(kind, team, sigma[team]), strict=True):
                    repairs[sensor].append(repair)
    return smallest, repairs


def _teams(filter_: Filter, wanted: Mask) -> Iterator[Ints]:
    """The sensors to spoil in one trial: one from each group, as groups are judged apart."""
    columns = {name: i for i, name in enumerate(filter_.sensors) if wanted[i]}
    groups = [[columns[n] for n in names if n in columns] for names, _ in filter_.regimes()]
    for team in zip_longest(*groups):
        yield np.array([column for column in team if column is not None])


def _mean(scores: list[Errors]) -> dict[str, float]:
    return dict(zip(Errors._fields, map(fmean, zip(*scores, strict=True)), strict=False))


def _reliable(sizes: list[float]) -> float:
    return float(sorted(sizes)[int(np.ceil(RELIABLY * len(sizes))) - 1])
