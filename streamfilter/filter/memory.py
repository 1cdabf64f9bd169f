"""All that one stream's filter holds, in the arrays that the step works on."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from streamfilter.base.arrays import Codes, Floats, Ints, Mask
from streamfilter.base.records import copy_by_name
from streamfilter.config.settings.filter import FilterSettings, SensorSettings
from streamfilter.config.settings.input import seconds
from streamfilter.filter.fitting.model import Model, install
from streamfilter.filter.prediction import cycles
from streamfilter.filter.state import (
    HINDSIGHT,
    LAGS,
    LONG_OUTAGE,
    Group,
    Kind,
    Mode,
    Origin,
    Sensor,
    Stream,
)
from streamfilter.filter.step import State
from streamfilter.filter.window import Window
from streamfilter.models.mixture import Mixture

LEVELS = {  # the fields that move with a sensor's zero
    "signal": "low high",
    "fit": "centre usual_low usual_high baseline",
    "trail": "level levels",
    "cycle": "expected daily latest weekly",
}
MAX_REPAIR = 3000  # records


class Memory:
    def __init__(self, settings: FilterSettings) -> None:
        self.settings = settings
        self.names: tuple[str, ...] = ()
        self.stream = np.zeros(1, Stream.dtype)
        self.stream["clock"]["now"] = np.nan
        self.sensors = np.zeros(0, Sensor.dtype)
        self.models: list[tuple[Ints, Model]] = []  # each group's members, and their model
        self.groups = np.zeros(0, Group.dtype)
        self._lay_window([np.empty((0, 0), kind) for kind in (float, np.uint8, float)])
        self._declare()

    @property
    def rows(self) -> int:
        return int(self.stream["rows"][0])

    @property
    def model(self) -> int:
        return int(self.stream["model"][0])

    @property
    def event_age(self) -> int:
        return int(self.stream["event_age"][0])

    def add(self, names: list[str]) -> None:
        recent = self._recent_window()
        self.names += tuple(names)
        sensors = np.zeros(len(self.names), Sensor.dtype)
        signal = sensors["signal"]
        signal["low"], signal["high"], signal["resolution"] = np.inf, -np.inf, np.inf
        cycles.forget(sensors["cycle"])
        sensors[: len(self.sensors)] = self.sensors
        self.sensors = sensors
        self._lay_window(recent)
        self._declare()

    def keep(self, kept: Mask) -> bool:
        """Drop the other columns. True if a group lost a member, and so its model."""
        recent = [rows[:, kept] for rows in self._recent_window()]
        whole = [(members, model) for members, model in self.models if kept[members].all()]
        broken = len(whole) < len(self.models)
        cues = self.sensors["fit"]["cue"]
        cues[:] = np.append(0, kept * kept.cumsum())[cues]
        self.names, self.sensors = tuple(compress(self.names, kept)), self.sensors[kept]
        self._lay_window(recent)
        self.use([(kept.cumsum()[members] - 1, model) for members, model in whole])
        self._declare()
        return broken

    def recent(self) -> tuple[Floats, Codes]:
        """The window's values and origins, oldest row first."""
        return self._in_order(self.window.values), self._in_order(self.window.origins)

    def use(self, models: list[tuple[Ints, Model]]) -> None:
        self.models = models
        if len(self.groups) != len(models):
            self.groups = np.zeros(len(models), Group.dtype)
        for (members, model), group in zip(models, self.groups, strict=True):
            group.members[: len(members)] = members
            self.sensors["fit"]["own"][members] = install(model, group)
        self._expose()

    def blank(self, cells: Mask) -> None:
        """Take cells out of the window. They are given oldest row first."""
        ring = np.roll(cells, self.rows - len(cells), axis=0)
        self.window.values[: len(ring)][ring] = np.nan
        self.window.origins[: len(ring)][ring] = Origin.ABSENT

    def trust(self, column: int, records: int) -> None:
        """Move all that is known of a sensor to its present level, as after a recalibration."""
        sensor = self.sensors[column]
        signal, fit, track, episode = sensor.signal, sensor.fit, sensor.track, sensor.episode
        if signal.kind == Kind.COUNTER:
            signal.total = signal.filled = signal.reading
        elif fit.modelled and signal.kind != Kind.ANGLE:
            shift = episode.departure if episode.open else sensor.trail.value - sensor.trail.level
            self.window.values[: self.rows, column] += shift
            for record, names in LEVELS.items():
                for name in names.split():
                    self.sensors[record][name][column] += shift
            sensor.trail.value, sensor.trail.values = sensor.trail.level, sensor.trail.levels
            track.anchor.value, sensor.smoothed = signal.last, fit.baseline
            track.past, track.age = (signal.last,) * LAGS, 0
        episode.open, sensor.trusted_until = False, self.rows + records

    def stored(self) -> dict[str, Any]:
        return {
            "names": self.names,
            "stream": self.stream,
            "sensors": self.sensors,
            "window": self._recent_window(),
            "models": self.models,
        }

    @classmethod
    def restore(cls, stored: dict[str, Any], settings: FilterSettings) -> "Memory":
        self = cls(settings)
        self.names = tuple(stored["names"])
        self.sensors = np.zeros(len(self.names), Sensor.dtype)
        copy_by_name(stored["stream"], self.stream)
        copy_by_name(stored["sensors"], self.sensors)
        self._lay_window(stored["window"])
        self.use([(among, Model(Mixture(*m[0]), *m[1:])) for among, m in stored["models"]])
        self._declare()
        return self

    def succeeding(self, present: "Memory") -> "Memory":
        """What is learned here, in the columns of `present`, as if after a long outage."""
        heir = Memory(self.settings)
        heir.stream = self.stream
        heir.add(list(present.names))
        places = {name: n for n, name in enumerate(present.names)}
        columns = np.array([places[name] for name in self.names], np.int64)
        sensors = self.sensors
        sensors["track"]["age"], sensors["track"]["backtests"]["running"] = LONG_OUTAGE, False
        sensors["run"]["length"] = sensors["signal"]["silence"] = sensors["trusted_until"] = 0
        sensors["episode"]["open"], sensors["believed_at"] = False, np.nan
        sensors["signal"]["total_age"] = 2**40  # a counter may stand anywhere by now
        sensors["track"]["anchor"]["standing"] = sensors["track"]["anchor"]["residual"] = 0
        sensors["cycle"]["smoothed"] = sensors["baseline_z"] = 0
        heir.stream["unrest"] = heir.stream["startled"] = 0
        sensors["smoothed"] = sensors["fit"]["baseline"]
        sensors["fit"]["cue"] = np.append(0, 1 + columns)[sensors["fit"]["cue"]]
        heir.sensors[columns] = sensors
        heir._lay_window(self._recent_window(), columns)
        heir.use([(columns[members], model) for members, model in self.models])
        heir.stream["event_age"], heir.stream["clock"]["now"] = 0, present.stream["clock"]["now"]
        if present.model and self.model:
            heir.stream["model"] = present.model + 1
        heir._declare()
        return heir

    def _in_order(self, ring: np.ndarray) -> np.ndarray:
        if self.rows <= len(ring):
            return ring[: self.rows].copy()
        return np.roll(ring, -self.rows, axis=0)

    def _recent_window(self) -> list[np.ndarray]:
        return [self._in_order(ring) for ring in self.window]

    def _lay_window(self, recent: Sequence[np.ndarray], columns: Ints | None = None) -> None:
        """New rings that end with these rows. Memory beyond the rows so far stays untouched."""
        length, rings = self.settings.refit.window, []
        sizes, blanks = (length, length, HINDSIGHT), (np.nan, Origin.ABSENT, np.nan)
        for rows, size, blank in zip(recent, sizes, blanks, strict=True):
            ring, rows = np.empty((size, len(self.names)), rows.dtype), rows[-size:]
            ring[: self.rows] = blank
            places = np.arange(self.rows - len(rows), self.rows) % size
            ring[places[:, None], np.arange(rows.shape[1]) if columns is None else columns] = rows
            rings.append(ring)
        self.window = Window(*rings)

    def _declare(self) -> None:
        """Hand the settings to the step."""
        self.stream["alarm_rate"] = self.settings.alarm_rate
        given = [self.settings.of_sensor(name) for name in self.names]
        codes = [np.atleast_1d(sensor.missing) for sensor in given]
        self._codes = np.concatenate([np.empty(0), *codes])
        declared = self.sensors["declared"]
        declared["floor"] = [-np.inf if s.min is None else s.min for s in given]
        declared["ceiling"] = [np.inf if s.max is None else s.max for s in given]
        declared["last_code"] = np.cumsum([len(each) for each in codes])
        declared["first_code"] = declared["last_code"] - [len(each) for each in codes]
        declared["mode"] = [Mode[(s.mode or self.settings.mode).upper()] for s in given]
        declared["kind"] = [Kind[(s.kind or "unknown").upper()] for s in given]
        limits = np.array([_repair_limits(s) for s in given]).reshape(-1, 2)
        declared["repair_records"], declared["repair_seconds"] = limits.T
        self._expose()

    def _expose(self) -> None:
        stream, sensors, groups = (
            r.view(np.uint8) for r in (self.stream, self.sensors, self.groups)
        )
        self.state = State(stream, sensors, groups, self._codes)


def _repair_limits(sensor: SensorSettings) -> tuple[float, float]:
    """In records and in seconds."""
    if isinstance(sensor.max_repair, str):
        return np.inf, seconds(sensor.max_repair) or 0.0
    return MAX_REPAIR if sensor.max_repair is None else sensor.max_repair, np.inf
