"""All that one stream's filter holds, in the arrays that the step works on."""

import threading
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from streamfilter.base.arrays import Codes, Floats, Ints, Mask
from streamfilter.base.verdicts import Role
from streamfilter.config.settings.filter import FilterSettings, SensorSettings
from streamfilter.filter.model import Model, install
from streamfilter.filter.step.state import ABSENT, GROUP, HINDSIGHT, SENSOR, STREAM, WORK
from streamfilter.filter.step.window import Window
from streamfilter.models.mixture import Mixture

UNDECLARED = SensorSettings()
LONG_OUTAGE = 128  # records


class _Scratch(threading.local):
    """The step's working space, which all of a thread's streams share."""

    def __init__(self) -> None:
        self.work = np.zeros(1, WORK)


scratch = _Scratch()


class Memory:
    def __init__(self, settings: FilterSettings) -> None:
        self.settings = settings
        self.names: tuple[str, ...] = ()
        self.stream = np.zeros(1, STREAM)
        self.sensors = np.zeros(0, SENSOR)
        self.models: list[tuple[Ints, Model]] = []  # each group's members, and their model
        self.groups = np.zeros(0, GROUP)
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
        sensors = np.zeros(len(self.names), SENSOR)
        sensors["low"], sensors["high"], sensors["resolution"] = np.inf, -np.inf, np.inf
        sensors[: len(self.sensors)] = self.sensors
        self.sensors = sensors
        self._lay_window(recent)
        self._declare()

    def keep(self, kept: Mask) -> bool:
        """Drop the other columns. True if a group lost a member, and so its model."""
        recent = [rows[:, kept] for rows in self._recent_window()]
        whole = [(members, model) for members, model in self.models if kept[members].all()]
        broken = [members for members, _ in self.models if not kept[members].all()]
        for members in broken:
            self.sensors["role"][members] = Role.LEARNING
        self.names, self.sensors = tuple(compress(self.names, kept)), self.sensors[kept]
        self._lay_window(recent)
        self.use([(kept.cumsum()[members] - 1, model) for members, model in whole])
        self.sensors["codes_from"][:1] = 0
        self._declare()
        return bool(broken)

    def recent(self) -> tuple[Floats, Codes]:
        """The window's values and states, oldest row first."""
        return self._in_order(self.window.values), self._in_order(self.window.states)

    def use(self, models: list[tuple[Ints, Model]]) -> None:
        self.models = models
        if len(self.groups) != len(models):
            self.groups = np.zeros(len(models), GROUP)
        for (members, model), group in zip(models, self.groups, strict=True):
            group["members"][: len(members)] = members
            self.sensors["own"][members] = install(model, group)

    def trust(self, column: int, records: int) -> None:
        self.sensors["episode"]["open"][column] = False
        self.sensors["trusted"][column] = self.rows + records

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
        self.stream = stored["stream"].view(STREAM).reshape(1)
        self.sensors = stored["sensors"].view(SENSOR).reshape(len(self.names))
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
        sensors["age"] = LONG_OUTAGE
        sensors["run"] = sensors["silence"] = sensors["trusted"] = sensors["episode"]["open"] = 0
        sensors["ghosts"]["alive"] = False
        sensors["watched"] = sensors["watch_centre"]
        heir.sensors[columns] = sensors
        heir._lay_window(self._recent_window(), columns)
        heir.use([(columns[members], model) for members, model in self.models])
        heir.stream["event_age"] = 0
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
        sizes, blanks = (length, length, HINDSIGHT), (np.nan, ABSENT, np.nan)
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
        self.stream["repair"] = self.settings.mode == "repair"
        declared = [self.settings.sensors.get(name, UNDECLARED) for name in self.names]
        codes = [np.atleast_1d(sensor.missing) for sensor in declared]
        self.declared = np.concatenate([np.empty(0), *codes])
        self.sensors["floor"] = [-np.inf if s.min is None else s.min for s in declared]
        self.sensors["ceiling"] = [np.inf if s.max is None else s.max for s in declared]
        self.sensors["codes_to"] = np.cumsum([len(each) for each in codes])
        self.sensors["codes_from"][1:] = self.sensors["codes_to"][:-1]
