"""One stream's filter: the compiled step, and the refits between its runs."""

import logging
from collections.abc import Iterable

import msgspec
import numpy as np

from streamfilter.base import archive
from streamfilter.base.arrays import Floats
from streamfilter.base.errors import UserError
from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Role, Verdicts
from streamfilter.config.settings.filter import FilterSettings
from streamfilter.config.settings.input import MOST_SENSORS
from streamfilter.filter import learning
from streamfilter.filter.gates import GATES
from streamfilter.filter.memory import Memory, scratch
from streamfilter.filter.profile import FEWEST_READINGS
from streamfilter.filter.schedule import Schedule
from streamfilter.filter.step.run import run
from streamfilter.models.mixture import Mixture

KIND, VERSION = "filter", 1
TRUST = 1000  # records for which a sensor that was vouched for is not questioned
NOT_HELD = np.empty((0, 0), np.bool_)
log = logging.getLogger(__name__)


class Filter:
    """Cleans the rows of one stream, in order.

    The verdict on a row depends on that row and earlier ones alone: not on how rows are cut
    into batches, on the order of the sensors, or on how early a sensor was added. A sensor that
    has never had a reading is left unflagged.
    """

    gates = GATES
    lessons = np.empty((0, 0))  # for training: give it rows, and each question fills one

    def __init__(self, settings: FilterSettings) -> None:
        self.settings = settings
        self.records = 0
        self.frozen = settings.refit.frozen
        self.refits = {"accepted": 0, "rejected": 0, "failed": 0}
        self._memory = Memory(settings)
        self._schedule = Schedule()

    @property
    def sensors(self) -> tuple[str, ...]:
        return self._memory.names

    @property
    def model_age(self) -> int:
        """Records since the model in use was fitted."""
        return self.records - self._schedule.accepted if self._memory.model else 0

    def add_sensors(self, names: Iterable[str]) -> None:
        """Append columns for the names that are new."""
        known = set(self.sensors)
        new = [name for name in dict.fromkeys(names) if name not in known]
        if len(known) + len(new) > MOST_SENSORS:
            raise UserError(f"a stream may have at most {MOST_SENSORS:,} sensors")
        if new:
            self._memory.add(new)

    def remove_sensors(self, names: Iterable[str]) -> None:
        """Drop these columns and all that was learned of them. The others keep their order."""
        gone = set(names)
        if self._memory.keep(np.array([name not in gone for name in self.sensors], bool)):
            self._refit(always=True)

    def process(self, rows: RowBatch) -> Verdicts:
        """Judge rows with a column for each of `sensors`."""
        values, held = rows.values, rows.held
        memory, (count, columns) = self._memory, values.shape
        if columns != len(memory.names) or (held is not None and held.shape != values.shape):
            raise ValueError(f"expected a column for each of {len(memory.names)} sensors")
        values = _plain(values, np.float64)
        held = NOT_HELD if held is None else _plain(held, np.bool_)
        out, first = Verdicts.empty(count, columns), 0
        while first < count:
            stop = min(count, first + self._schedule.due - self.records)
            run(
                *(values, held, first, stop),
                *(memory.stream, memory.groups, memory.sensors, memory.declared, memory.window),
                *(self.gates, scratch.work, self.lessons, out),
            )
            self.records += stop - first
            first = stop
            if self.records == self._schedule.due:
                self._look_up()
        return out

    def _look_up(self) -> None:
        memory, schedule = self._memory, self._schedule
        wanted = schedule.wants_refit(self.records, memory.event_age, self.settings.refit)
        if not memory.model or (wanted and not self.frozen):
            self._refit(always=False)
        schedule.plan(self.records, self.settings.refit)

    def refit(self) -> None:
        """Fit now on the window, outside the schedule. Raises UserError with too few rows."""
        self._refit(always=True)
        if not self._memory.model:
            raise UserError(f"too few rows to fit: a sensor needs {FEWEST_READINGS} readings")

    def _refit(self, always: bool) -> None:
        try:
            proposal = learning.propose(self._memory)
        except (np.linalg.LinAlgError, FloatingPointError) as error:
            log.warning("A refit failed, and the model in use stays: %s", error)
            self.refits["failed"] += 1
            self._schedule.note(self.records, accepted=False, gain=0.0, event_age=0)
            return
        if proposal is None:
            return
        accepted = always or proposal.better
        learning.take(self._memory, proposal, with_models=accepted)
        self.refits["accepted" if accepted else "rejected"] += 1
        self._schedule.note(self.records, accepted, proposal.gain, self._memory.event_age)

    def roles(self) -> dict[str, Role]:
        """What each column has turned out to be."""
        return dict(zip(self.sensors, map(Role, self._memory.sensors["role"]), strict=True))

    def history(self) -> Floats:
        """The cleaned window, oldest row first, with NaN where a value is unknown."""
        return self._memory.recent()[0]

    def regimes(self) -> list[tuple[tuple[str, ...], Mixture]]:
        """Each group of related sensors, and its mixture in their own units."""
        centres, sigmas = self._memory.sensors["centre"], self._memory.sensors["sigma"]
        return [
            (
                tuple(self.sensors[n] for n in among),
                model.level.rescaled(centres[among], sigmas[among]),
            )
            for among, model in self._memory.models
        ]

    def trust(self, sensor: str) -> None:
        """End a repair: take the sensor's next readings as true."""
        if sensor not in self.sensors:
            raise UserError(f"this stream has no sensor {sensor!r}")
        self._memory.trust(self.sensors.index(sensor), TRUST)

    def snapshot(self) -> bytes:
        """The whole state: model, window and open faults. It also serves as a stored model."""
        content = {
            "records": self.records,
            "frozen": [self.frozen, self.settings.refit.frozen],
            "refits": self.refits,
            "schedule": self._schedule,
            "memory": self._memory.stored(),
        }
        return archive.pack(KIND, VERSION, content)

    @classmethod
    def restore(cls, snapshot: bytes, settings: FilterSettings) -> "Filter":
        """Carry on exactly where the snapshot was taken, under settings that may have changed."""
        self, content = cls(settings), archive.unpack(KIND, VERSION, snapshot)
        try:
            self.records, self.refits = content["records"], content["refits"]
            frozen, configured = content["frozen"]
            self.frozen = frozen if configured == settings.refit.frozen else not configured
            self._schedule = msgspec.convert(content["schedule"], Schedule)
            self._memory = Memory.restore(content["memory"], settings)
        except (LookupError, TypeError, ValueError) as error:
            raise UserError(f"this {KIND} is not laid out as format {VERSION}: {error}") from None
        return self

    def adopt(self, snapshot: bytes) -> None:
        """Take over another filter's model and window, but not its last readings or faults.

        Sensors are matched by name, and those that are new here are appended.
        """
        other = self.restore(snapshot, self.settings)
        self.add_sensors(other.sensors)
        self._memory = other._memory.succeeding(self._memory)
        self.records = max(self.records, other.records)
        self._schedule = Schedule(tried=self.records, accepted=self.records)
        self._schedule.plan(self.records, self.settings.refit)


def _plain(array: np.ndarray, kind: type) -> np.ndarray:
    """The one layout that the step is compiled for."""
    return array if array.dtype == kind and array.flags.carray else np.array(array, kind, order="C")
