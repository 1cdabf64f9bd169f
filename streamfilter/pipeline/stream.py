"""One stream: its filter, and what is known of its fields."""

from collections.abc import Callable, Iterable, Mapping
from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np

from streamfilter.base.arrays import Codes, Floats, Mask, Signs
from streamfilter.base.rows import RowBatch
from streamfilter.codecs.gateways.grades import Grade
from streamfilter.codecs.gateways.mapping import reports_changes
from streamfilter.config.settings import Settings
from streamfilter.config.settings.input import seconds
from streamfilter.filter.filter import Filter
from streamfilter.models import health
from streamfilter.pipeline.batch import Batch, Encode
from streamfilter.pipeline.delay import HeldRows
from streamfilter.pipeline.fields import Fields
from streamfilter.pipeline.holding import Holder
from streamfilter.pipeline.incidents.incident import Incident
from streamfilter.pipeline.incidents.tracker import Tracker
from streamfilter.pipeline.maintenance import Maintenance, Switches
from streamfilter.pipeline.presence import REVIEW_EVERY, Presence
from streamfilter.pipeline.tally import Backlog, Tally

FORGET_EVERY = 10 * REVIEW_EVERY  # rows within which a new name must recur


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
        self.presence = Presence()
        self.held: HeldRows | None = None  # where the filter looks ahead
        self.tracker = Tracker(name, holes=not reports_changes(settings))
        self.maintenance = Maintenance(settings.maintenance)
        self.on_retire: Callable[[list[str]], None] = lambda names: None
        if state:
            self.fields.restore(state["fields"])
            self.holder.last, self.holder.rows = state["held"]
            if "incidents" in state:
                self.tracker.restore(state["incidents"])
            if "maintenance" in state:
                self.maintenance.restore(state["maintenance"])
            if state["presence"]:
                self.presence.restore(state["presence"])
            else:
                self.presence.widen(len(self.filter.sensors), known=True)
        self.reset_counts()
        self.widen()  # stored tags may have been learned while their row was open

    def state(self) -> dict[str, Any]:
        return {
            "filter": self.filter.snapshot(),
            "fields": self.fields.state(),
            "held": [self.holder.last, self.holder.rows],
            "presence": self.presence.state(),
            "incidents": self.tracker.state(),
            "maintenance": self.maintenance.state(),
            "delayed": self.held and self.held.state(),
        }

    def reset_counts(self) -> None:
        self.tally, self.health, self.backlog = Tally(), health.Indicators(), Backlog()

    def count(self) -> Tally:
        """Bring the counts up to date, and return what is new in them."""
        if not self.backlog:
            return Tally()
        status, anomaly, flag, cause = self.backlog.take()
        self.health.add(health.bad_readings(flag, cause))
        new = Tally.of(self.backlog.sensors, status, anomaly, flag, cause)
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
        self.presence.widen(len(self.filter.sensors))
        self._index()

    def adopt(self, snapshot: bytes) -> None:
        self.filter.adopt(snapshot)
        self.presence.widen(len(self.filter.sensors), known=True)
        self._index()

    def review(self) -> list[str]:
        """The sensors that are gone."""
        absent, once = self.presence.review()
        if self.presence.rows % FORGET_EVERY < REVIEW_EVERY < self.presence.rows:
            self.fields.forget_rare()
        if self.filter.frozen:  # it could not learn a sensor again
            absent &= once
        fields, silent = self.fields, compress(self.filter.sensors, absent)
        return [name for name in silent if name in fields.sensors and not fields.is_declared(name)]

    def retire(self, gone: list[str]) -> list[Incident]:
        """No row may be held, and the counts must be up to date. Returns what closes with them."""
        kept = np.ones(len(self.columns), bool)
        kept[[self.columns[name] for name in gone]] = False
        (self.held.look_ahead if self.held else self.filter).remove_sensors(gone)
        self.fields.retire(gone)
        self.health.keep(kept)
        self.holder.last = self.holder.last[:, kept[: self.holder.last.shape[1]]]
        self.presence.heard = self.presence.heard.compress(kept, axis=1)
        self.on_retire(gone)
        self._index()
        return self.tracker.keep(kept)

    def _index(self) -> None:
        sensors = self.filter.sensors
        self.columns = {name: column for column, name in enumerate(sensors)}
        self.row = RowBatch(np.empty(1), np.empty((1, len(sensors))))  # reused for lone records
        self.pick: Callable[[Mapping[str, Any]], Iterable[Any]] = (
            itemgetter(*sensors) if len(sensors) > 1 else lambda record: [*map(record.get, sensors)]
        )

    def batch(
        self,
        encode: Encode,
        places: Any,
        times: Floats,
        stamps: Any,
        values: Floats,
        unreadable: Mask | None = None,
        censored: Signs | None = None,
        silent: Mask | None = None,
        grades: Codes | None = None,
        switches: Switches | None = None,
    ) -> Batch:
        """The next rows. `silent` has the unreported cells of a source that reports changes."""
        not_due, raw, broken = None, values, unreadable
        if self.starts or len(self.columns) != len(self.fields.sensors):
            known, count = self.fields.sensors, len(values)
            starts = [self.starts.get(n, 0) if n in known else count for n in self.columns]
            not_due, self.starts = np.arange(count)[:, None] < np.array(starts, int), {}
            values[not_due] = np.nan
        if grades is not None:
            bad = grades == Grade.BAD
            values, broken = np.where(bad, np.nan, values), bad if broken is None else bad | broken
        held = None
        if silent is not None and len(times):
            held, censored = self.holder.fill(values, silent, times, censored)
            raw[held] = values[held]
        if censored is not None:
            censored[np.isnan(values)] = 0
        heard = values
        if broken is not None:  # a sensor that sends text or bad readings is not gone
            heard = np.where(broken if not_due is None else broken & ~not_due, 0.0, values)
        if (once := self.presence.add(heard, times)) is not None:
            not_due = once if not_due is None else once | not_due
        if (
            off := self.maintenance.cells(self.filter.sensors, len(raw), switches or {})
        ) is not None:
            values, not_due = (
                np.where(off, np.nan, values),
                off if not_due is None else off | not_due,
            )
            held = None if held is None else held & ~off
            censored = None if censored is None else censored * ~off
        rows, sensors = RowBatch(times, values, held, censored), self.filter.sensors
        return Batch(rows, sensors, encode, stamps, places, raw, unreadable, grades, not_due)
