"""One stream's filter: the compiled step, and the refits between its runs."""

import logging
from collections.abc import Iterable
from contextlib import suppress

import msgspec
import numpy as np

from streamfilter.base import archive
from streamfilter.base.arrays import Floats, Ints
from streamfilter.base.errors import UserError
from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Role, Verdicts
from streamfilter.config.settings.filter import FilterSettings
from streamfilter.config.settings.input import MOST_SENSORS
from streamfilter.filter import refit, running
from streamfilter.filter.fitting import kinds
from streamfilter.filter.fitting.kinds import FEWEST_READINGS
from streamfilter.filter.fitting.schedule import Schedule
from streamfilter.filter.memory import Memory
from streamfilter.filter.migrations import MIGRATIONS
from streamfilter.filter.state import Kind
from streamfilter.models.mixture import Mixture

KIND, VERSION = "filter", 2
TRUST = 1000  # records for which a sensor that was vouched for is not questioned
ROLES = {Kind.UNKNOWN: Role.LEARNING, Kind.STATE: Role.STATE, Kind.COUNTER: Role.COUNTER}
log = logging.getLogger(__name__)


class Filter:
    """Cleans the rows of one stream, in order.

    The verdict on a row depends on that row and earlier ones alone: not on how rows are cut
    into batches, on the order of the sensors, or on how early a sensor was added. A sensor that
    has never had a reading is left unflagged.
    """

    def __init__(self, settings: FilterSettings) -> None:
        self.settings = settings
        self.records = 0
        self.frozen = settings.refit.frozen
        self.refits = {"accepted": 0, "rejected": 0, "failed": 0}
        self.memory = Memory(settings)
        self._schedule = Schedule()

    @property
    def sensors(self) -> tuple[str, ...]:
        return self.memory.names

    @property
    def model_age(self) -> int:
        """Records since the model in use was fitted."""
        return self.records - self._schedule.accepted if self.memory.model else 0

    def add_sensors(self, names: Iterable[str]) -> None:
        """Append columns for the names that are new."""
        known = set(self.sensors)
        new = [name for name in dict.fromkeys(names) if name not in known]
        if len(known) + len(new) > MOST_SENSORS:
            raise UserError(f"a stream may have at most {MOST_SENSORS:,} sensors")
        if new:
            self.memory.add(new)

    def remove_sensors(self, names: Iterable[str]) -> None:
        """Drop these columns and all that was learned of them. The others keep their order."""
        gone = set(names)
        if self.memory.keep(np.array([name not in gone for name in self.sensors], bool)):
            self._refit(always=True)
            covered = [n for members, _ in self.memory.models for n in members]
            self.memory.sensors["fit"]["modelled"] &= np.isin(np.arange(len(self.sensors)), covered)

    def process(self, rows: RowBatch, revisions: Ints = running.NO_REVISIONS) -> Verdicts:
        """Judge rows with a column for each of `sensors`. `LookAhead` asks for `revisions`."""
        count, columns = rows.values.shape
        if columns != len(self.memory.names):
            raise ValueError(f"expected a column for each of {len(self.sensors)} sensors")
        out, first = Verdicts.empty(count, columns), 0
        while first < count:
            stop = min(count, first + self._schedule.due - self.records)
            self.records += running.run(self.memory, rows, first, stop, out, revisions)
            first = stop
            if self.records == self._schedule.due:
                self._look_up()
        return out

    def preview(self, rows: RowBatch) -> None:
        """Learn from a file's first rows, so that they can then be judged without a warm-up."""
        scout = Filter(self.settings)
        scout.add_sensors(self.sensors)
        scout.process(rows)
        with suppress(UserError):
            if not scout.memory.model:
                scout.refit()
            self.adopt(scout.snapshot())

    def _look_up(self) -> None:
        memory, schedule = self.memory, self._schedule
        wanted = schedule.wants_refit(self.records, memory.event_age, self.settings.refit)
        if not memory.model or (not self.frozen and (wanted or kinds.have_changed(memory.sensors))):
            self._refit(always=False)
        schedule.plan(self.records, self.settings.refit)

    def refit(self) -> None:
        """Fit now on the window, outside the schedule. Raises UserError with too few rows."""
        self._refit(always=True)
        if not self.memory.model:
            raise UserError(f"too few rows to fit: a sensor needs {FEWEST_READINGS} readings")

    def _refit(self, always: bool) -> None:
        try:
            proposal = refit.propose(self.memory)
        except (np.linalg.LinAlgError, FloatingPointError) as error:
            log.warning("A refit failed, and the model in use stays: %s", error)
            self.refits["failed"] += 1
            self._schedule.note(self.records, accepted=False, gain=0.0, event_age=0)
            return
        if proposal is None:
            return
        accepted = always or proposal.better
        refit.take(self.memory, proposal, with_models=accepted)
        if proposal.new.any():
            self._schedule.joined = self.records
        self.refits["accepted" if accepted else "rejected"] += 1
        self._schedule.note(self.records, accepted, proposal.gain, self.memory.event_age)

    def roles(self) -> dict[str, Role]:
        """What each column has turned out to be."""
        return {name: ROLES.get(kind, Role.SENSOR) for name, kind in self.kinds().items()}

    def kinds(self) -> dict[str, Kind]:
        learned = map(Kind, self.memory.sensors["signal"]["kind"])
        return dict(zip(self.sensors, learned, strict=True))

    def history(self) -> Floats:
        """The cleaned window, oldest row first, with NaN where a value is unknown."""
        return self.memory.recent()[0]

    def regimes(self) -> list[tuple[tuple[str, ...], Mixture]]:
        """Each group of related sensors, and its mixture in their own units."""
        centres, sigmas = (self.memory.sensors["fit"][name] for name in ("centre", "sigma"))
        return [
            (
                tuple(self.sensors[n] for n in among),
                model.level.rescaled(centres[among], sigmas[among]),
            )
            for among, model in self.memory.models
        ]

    def trust(self, sensor: str) -> None:
        """Accept the sensor's present level, and take its next readings as true."""
        self.memory.trust(self._column(sensor), TRUST)
        self._schedule.joined = self.records

    def confirm(self, sensor: str) -> None:
        """Repair a suspected fault from now until it ends, in any mode but `flag`."""
        episode = self.memory.sensors[self._column(sensor)].episode
        if not episode.open:
            raise UserError(f"no fault of {sensor!r} is suspected now")
        episode.confirmed = True

    def _column(self, sensor: str) -> int:
        if sensor not in self.sensors:
            raise UserError(f"this stream has no sensor {sensor!r}")
        return self.sensors.index(sensor)

    def snapshot(self) -> bytes:
        """The whole state: model, window and open faults. It also serves as a stored model."""
        content = {
            "records": self.records,
            "frozen": [self.frozen, self.settings.refit.frozen],
            "refits": self.refits,
            "schedule": self._schedule,
            "memory": self.memory.stored(),
        }
        return archive.pack(KIND, VERSION, content)

    @classmethod
    def restore(cls, snapshot: bytes, settings: FilterSettings) -> "Filter":
        """Carry on exactly where the snapshot was taken, under settings that may have changed."""
        self = cls(settings)
        try:
            content = archive.unpack(KIND, VERSION, snapshot, MIGRATIONS)
            self.records, self.refits = content["records"], content["refits"]
            frozen, configured = content["frozen"]
            self.frozen = frozen if configured == settings.refit.frozen else not configured
            self._schedule = msgspec.convert(content["schedule"], Schedule)
            self.memory = Memory.restore(content["memory"], settings)
        except (LookupError, TypeError, ValueError) as error:
            raise UserError(f"this {KIND} is not laid out as format {VERSION}: {error}") from None
        return self

    def adopt(self, snapshot: bytes) -> None:
        """Take over another filter's model and window, but not its last readings or faults.

        Sensors are matched by name, and those that are new here are appended.
        """
        other = self.restore(snapshot, self.settings)
        self.add_sensors(other.sensors)
        self.memory = other.memory.succeeding(self.memory)
        self.records = max(self.records, other.records)
        self._schedule = Schedule(tried=self.records, accepted=self.records)
        self._schedule.plan(self.records, self.settings.refit)
