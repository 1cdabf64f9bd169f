"""Verdicts that wait for later rows.

Rows are settled in blocks, at places that depend on the rows alone. The filter is run up to such a
place and no further, so the result is the same for any batch size.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from streamfilter.base.arrays import Floats, Ints
from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Cause, Flag, Verdicts
from streamfilter.filter.filter import Filter
from streamfilter.filter.fitting.statistics import standardise
from streamfilter.filter.refit import one_thread
from streamfilter.filter.smoothing import autoregression, bridging, hindsight
from streamfilter.filter.smoothing.autoregression import ORDER, Autoregression
from streamfilter.filter.smoothing.bridging import Group
from streamfilter.filter.state import Kind, Mode, Origin
from streamfilter.filter.step import REVISION

FILE_ROWS, MOST_ROWS = 2000, 10_000  # held in a finished file, and at most for a duration
BLOCKS = 4  # at most this share of the rows that are held is settled at once; in a file, half
REFIT = 2000  # rows between fits of the autoregressions, in a stream that is no longer young
MARGIN = 300  # rows beyond a block, which still move its estimates
PLAIN_STATE = ("settled", "late", "before", "ages", "fitted")
Table = TypeVar("Table", RowBatch, Verdicts)


class LookAhead:
    """Holds a filter's verdicts until later rows have had their say.

    With neither `records` nor `seconds`, the rows are those of a finished file. Verdicts have the
    filter's present columns: in rows from before a sensor was added, it is unflagged and NaN.
    """

    def __init__(self, filter: Filter, records: int | None, seconds: float | None = None) -> None:
        self.filter, self.seconds, self._file = filter, seconds, records is None and not seconds
        self.records = (MOST_ROWS if seconds else FILE_ROWS) if records is None else records
        cells = np.empty((0, 0))
        self._rows = RowBatch(np.empty(0), cells, cells.astype(bool), cells.astype(np.int8))
        self._verdicts = Verdicts.empty(0, 0)  # of the first of those rows
        self._settled = 0  # of those, the first are final
        self._late = np.empty(0, bool)  # for each verdict
        self._before, self._ages = np.empty((ORDER, 0)), np.empty((1, 0), np.int64)
        self._models: list[Group] = []
        self._fitted = 0  # the filter's records then

    @property
    def held(self) -> int:
        return len(self._rows.times)

    def process(self, rows: RowBatch) -> Verdicts:
        """The final verdicts of the oldest rows. Which are out never depends on batch sizes."""
        self._widen()
        none = np.zeros(rows.values.shape, np.int8)
        held = none if rows.held is None else rows.held
        censored = none if rows.censored is None else rows.censored
        self._rows = _joined(self._rows, rows._replace(held=held > 0, censored=censored))
        due = self._due()
        while len(due) and due[-1] > self._settled:
            seen = int(np.searchsorted(due, self._settled, "right")) + 1
            block = (seen - self._settled) // (2 if self._file else BLOCKS)
            self._settle(seen, max(int(due[seen - 1]), self._settled + block))
        return self._take(int(due[-1]) if len(due) else 0)

    def flush(self) -> Verdicts:
        """All that are still held. The stream may go on afterwards."""
        self._widen()
        if self._settled < self.held:
            self._settle(self.held, self.held)
        return self._take(self.held)

    def remove_sensors(self, names: Iterable[str]) -> None:
        self._widen()
        gone = set(names)
        kept = np.array([name not in gone for name in self.filter.sensors], bool)
        self._map_columns(lambda cells: cells[:, kept])
        self._models = []
        self.filter.remove_sensors(gone)

    def state(self) -> Any:
        return {
            "rows": self._rows._asdict(),
            "verdicts": self._verdicts._asdict(),
            "models": self._models,
            **{name: getattr(self, f"_{name}") for name in PLAIN_STATE},
        }

    def restore(self, state: Any) -> None:
        """Carry on from `state`, with the same filter and delay."""
        self._rows, self._verdicts = RowBatch(**state["rows"]), Verdicts(**state["verdicts"])
        self._models = [
            Group(*group)._replace(model=Autoregression(*group[-1])) for group in state["models"]
        ]
        for name in PLAIN_STATE:
            setattr(self, f"_{name}", state[name])

    def _due(self) -> Ints:
        """For each row that is held: how many must be out once it has come."""
        due = np.arange(1, self.held + 1) - self.records
        if (
            self.seconds and self.held
        ):  # only steps forward count; a row without a time ends the wait
            steps = np.nan_to_num(np.diff(self._rows.times), nan=self.seconds).clip(0, self.seconds)
            ticks = np.append(0, np.rint(steps * 1e6).astype(np.int64).cumsum())
            due = np.maximum(
                due, np.searchsorted(ticks, ticks - round(self.seconds * 1e6), "right")
            )
        return due.clip(min=0)

    def _settle(self, seen: int, stop: int) -> None:
        """Make the verdicts up to row `stop` final, in the light of those up to row `seen`."""
        rows = _part(self._rows, slice(len(self._late), seen))
        starting = self._file and not self.filter.records
        if starting:
            self.filter.preview(rows)
        revisions = np.zeros((*rows.values.shape, REVISION), np.int64)
        verdicts = self.filter.process(rows, revisions)
        if starting:
            _unflag(verdicts, np.isnan(rows.values).cumprod(axis=0) > 0)
        self._verdicts = _joined(self._verdicts, verdicts)
        self._late = np.append(self._late, (revisions[:, :, 1] < 0).any(axis=1))

        live = self._settled + np.flatnonzero(~self._late[self._settled :])
        held, readings = _part(self._verdicts, live), self._rows.values[live]
        sensors = self.filter.memory.sensors
        revisions = revisions[~self._late[len(self._late) - len(revisions) :]]
        revisions[:, ~np.isin(sensors["signal"]["kind"], (Kind.LEVEL, Kind.BURST))] = 0
        hindsight.revise(held, readings, revisions, sensors["declared"]["mode"] != Mode.FLAG)
        for whole, part in zip(_fields(self._verdicts), _fields(held), strict=True):
            whole[live] = part
        count = int(np.searchsorted(live, stop))
        if held.flag[:count].any():
            self._smooth(_part(held, slice(count + MARGIN)), readings[: count + MARGIN])
            hindsight.conclude(held, readings, self.filter.settings.alarm_rate)
            for whole, part in zip(_fields(self._verdicts), _fields(held), strict=True):
                whole[live[:count]] = part[:count]
        self._remember(_part(held, slice(count)))
        self._settled = stop

    def _smooth(self, held: Verdicts, readings: Floats) -> None:
        """If the autoregression is unstable, the live estimates stay."""
        hindsight.spare_steps(held)
        sensors = self.filter.memory.sensors
        with one_thread(), suppress(np.linalg.LinAlgError):
            if not self._models or self.filter.records - self._fitted > min(
                self._fitted // 3, REFIT
            ):
                self._fit()
            for group in self._models:
                bridging.bridge(group, sensors, held, readings, self._before, self._ages[0])

    def _fit(self) -> None:
        memory = self.filter.memory
        (rows, origins), fits, kinds = (
            memory.recent(),
            memory.sensors["fit"],
            memory.sensors["signal"]["kind"],
        )
        self._models, self._fitted = [], self.filter.records
        for members, _ in memory.models:
            members = members[~np.isin(kinds[members], (Kind.COUNTER, Kind.ANGLE))]
            if len(members):
                centre, sigma = fits["centre"][members], fits["sigma"][members]
                scaled = standardise(rows[:, members], centre, sigma)
                model = autoregression.fit(scaled, origins[:, members] == Origin.READ)
                self._models.append(Group(members, centre, sigma, model))

    def _remember(self, final: Verdicts) -> None:
        """Where the next block starts from."""
        values = np.where(np.isnan(final.estimate), final.value, final.estimate)
        self._before = np.vstack([self._before, values])[-ORDER:]
        out = (final.flag != Flag.GOOD) & (final.cause != Cause.UNUSUAL)
        self._ages = out[::-1].cumprod(axis=0).sum(axis=0) + self._ages * out.all(axis=0)

    def _take(self, count: int) -> Verdicts:
        taken = Verdicts._make(field[:count].copy() for field in self._verdicts)
        rest = slice(count, None)
        self._rows, self._verdicts = _part(self._rows, rest), _part(self._verdicts, rest)
        self._late, self._settled = self._late[rest], self._settled - count
        return taken

    def _widen(self) -> None:
        if new := len(self.filter.sensors) - self._before.shape[1]:
            self._map_columns(
                lambda cells: np.pad(
                    cells, ((0, 0), (0, new)), constant_values=np.nan if cells.dtype == float else 0
                )
            )

    def _map_columns(self, change: Callable[[np.ndarray], np.ndarray]) -> None:
        self._rows = RowBatch._make(change(f) if f.ndim > 1 else f for f in _fields(self._rows))
        self._verdicts = Verdicts._make(change(f) if f.ndim > 1 else f for f in self._verdicts)
        self._before, self._ages = change(self._before), change(self._ages)


def _fields(table: Table) -> Iterable[np.ndarray]:
    return (field for field in table if field is not None)


def _part(table: Table, rows: slice | Ints) -> Table:
    return type(table)(*(field[rows] for field in _fields(table)))


def _joined(first: Table, second: Table) -> Table:
    return type(first)(*map(np.concatenate, zip(_fields(first), _fields(second), strict=True)))


def _unflag(verdicts: Verdicts, cells: np.ndarray) -> None:
    """A sensor is not missed before its first reading."""
    verdicts.flag[cells], verdicts.cause[cells] = Flag.GOOD, Cause.NONE
    for field in (verdicts.value, verdicts.low, verdicts.high, verdicts.estimate):
        field[cells] = np.nan
