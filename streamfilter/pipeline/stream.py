"""One stream: its filter, and what is known of its fields."""

from collections.abc import Callable, Iterable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from streamfilter.base.arrays import Mask
from streamfilter.base.verdicts import Cause, Flag, Status, Verdicts
from streamfilter.config.settings import Settings
from streamfilter.config.settings.input import seconds
from streamfilter.filter.filter import Filter
from streamfilter.models import health
from streamfilter.pipeline.fields import Fields
from streamfilter.pipeline.holding import Holder
from streamfilter.pipeline.tally import Backlog, Tally


class Stream:
    """The filter may know sensors that the records lack: a stored model's, or ignored ones."""

    def __init__(self, name: str, settings: Settings, state: dict[str, Any] | None = None) -> None:
        self.name = name
        self.seen = 0  # the pipeline's count of records when the last one came
        self.changed = state is None  # since the last snapshot
        self.fields = Fields(settings)
        self.holder = Holder(seconds(settings.input.hold))
        self.filter = Filter.restore(state["filter"], settings) if state else Filter(settings)
        if state:
            self.fields.restore(state["fields"])
            self.holder.last, self.holder.rows = state["held"]
        self.reset_counts()
        self._index()

    def state(self) -> dict[str, Any]:
        held = [self.holder.last, self.holder.rows]
        return {"filter": self.filter.snapshot(), "fields": self.fields.state(), "held": held}

    def reset_counts(self) -> None:
        self.tally, self.health, self.backlog = Tally(), health.Indicators(), Backlog()

    def count(self) -> Tally:
        """Bring the counts up to date, and return what is new in them."""
        if not self.backlog:
            return Tally()
        status, anomaly, flag, cause = self.backlog.take()
        self.health.add(health.bad_readings(flag, cause))
        new = Tally.of(self.filter.sensors[: flag.shape[1]], status, anomaly, flag, cause)
        self.tally.add(new)
        return new

    def learn(self, cells: Iterable[tuple[str, Any]]) -> list[str]:
        """Look at a record's cells for new sensors. Call `widen` before the next rows go in."""
        return self.fields.learn(cells, self.columns)

    def widen(self) -> None:
        """Give the filter a column for each new sensor."""
        self.filter.add_sensors([name for name in self.fields.sensors if name not in self.columns])
        self._index()

    def adopt(self, snapshot: bytes) -> None:
        self.filter.adopt(snapshot)
        self._index()

    def _index(self) -> None:
        sensors = self.filter.sensors
        self.columns = {name: column for column, name in enumerate(sensors)}
        self.pick: Callable[[Mapping[str, Any]], Iterable[Any]] = (
            itemgetter(*sensors) if len(sensors) > 1 else lambda record: map(record.get, sensors)
        )

    def foreign(self, rows: int, since: Mapping[str, int]) -> Mask | None:
        """The cells of the next rows that are no sensor's, given the rows at which some start."""
        if not since and len(self.columns) == len(self.fields.sensors):
            return None
        starts = [since.get(n, 0) if n in self.fields.sensors else rows for n in self.columns]
        return np.arange(rows)[:, None] < np.array(starts, int)


def excuse(verdicts: Verdicts, cells: Mask) -> None:
    """Take back the flags of cells in which no reading was to be expected."""
    touched = (cells & (verdicts.flag != 0)).any(axis=1)
    if touched.any():
        verdicts.flag[cells], verdicts.cause[cells] = Flag.GOOD, Cause.NONE
        verdicts.low[cells] = verdicts.high[cells] = np.nan
        faulty = health.bad_readings(verdicts.flag, verdicts.cause).any(axis=1)
        sound = touched & ~faulty & (verdicts.status == Status.REPAIRED)
        doubted = verdicts.flag[sound].any(axis=1)
        verdicts.status[sound] = np.where(doubted, Status.DOUBTFUL, Status.OK)
