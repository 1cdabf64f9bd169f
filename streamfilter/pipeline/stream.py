"""One stream: its filter, and what is known of its fields."""

from collections.abc import Callable, Iterable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from streamfilter.base.arrays import Codes, Floats, Mask
from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs.gateways.grades import Grade
from streamfilter.config.settings import Settings
from streamfilter.config.settings.input import seconds
from streamfilter.filter.filter import Filter
from streamfilter.models import health
from streamfilter.pipeline.batch import Batch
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
        self.starts: dict[str, int] = {}  # the rows of the next batch at which sensors start
        self.holder = Holder(seconds(settings.input.hold))
        self.filter = Filter.restore(state["filter"], settings) if state else Filter(settings)
        if state:
            self.fields.restore(state["fields"])
            self.holder.last, self.holder.rows = state["held"]
        self.reset_counts()
        self.widen()  # stored tags may have been learned while their row was open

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

    def learn(self, row: int, cells: Iterable[tuple[str, Any]]) -> list[str]:
        """Look for new sensors in a row of the next batch. `widen` must follow."""
        new = self.fields.learn(cells, self.columns)
        self.starts.update(dict.fromkeys(new, row))
        return new

    def widen(self) -> None:
        """Give the filter a column for each new sensor."""
        self.filter.add_sensors(self.fields.sensors)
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

    def batch(
        self,
        encode: Callable[[Verdicts], None],
        times: Floats,
        stamps: Any,
        values: Floats,
        unreadable: Mask | None = None,
        silent: Mask | None = None,
        grades: Codes | None = None,
    ) -> Batch:
        """The next rows. `silent` has the unreported cells of a source that reports changes."""
        not_due, raw = None, values
        if self.starts or len(self.columns) != len(self.fields.sensors):
            sensors, rows = self.fields.sensors, len(values)
            starts = [self.starts.get(n, 0) if n in sensors else rows for n in self.columns]
            not_due, self.starts = np.arange(rows)[:, None] < np.array(starts, int), {}
            values[not_due] = np.nan
        if grades is not None:
            values = np.where(grades == Grade.BAD, np.nan, values)
        held = None if silent is None else self.holder.fill(values, silent, times)
        if held is not None:
            raw[held] = values[held]
        return Batch(
            RowBatch(times, values, held), encode, stamps, raw, unreadable, grades, not_due
        )
