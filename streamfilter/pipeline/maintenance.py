"""Which readings of a stream are in maintenance. The filter gets gaps; they go out untouched."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from streamfilter.base.arrays import Mask
from streamfilter.codecs.cells import is_blank, number

WHOLE_STREAM = ""  # in place of a sensor's name
Switches = Mapping[str, Mask]  # by field, the rows in which it is true


def is_true(cell: Any) -> bool:
    return abs(number(cell)) > 0 or str(cell).strip().lower() in ("true", "on", "yes")


class Maintenance:
    """It has no clock: the service compares `until` with its own."""

    def __init__(self, configured: Mapping[str, Sequence[str]]) -> None:
        self._configured = configured  # by field, the patterns of its sensors; none for all
        self.until: dict[str, float] = {}  # by sensor, in seconds since 1970
        self.while_true: dict[str, str] = {}  # by sensor, a field that a command named
        self._last: dict[str, bool] = {}  # by field
        self.fields = list(configured)

    def start(self, sensors: Iterable[str], end: float | str) -> None:
        """`end` is a time, or the field on which it depends."""
        self.end(sensors := list(sensors))
        rules: dict[str, Any] = self.while_true if isinstance(end, str) else self.until
        rules.update(dict.fromkeys(sensors, end))
        self._list_fields()

    def end(self, sensors: Iterable[str]) -> list[str]:
        """Returns those that a command had put in maintenance."""
        ended = [name for name in sensors if name in self.until or name in self.while_true]
        for name in ended:
            self.until.pop(name, None)
            self.while_true.pop(name, None)
        self._list_fields()
        return ended

    def switches(self, cells_of: Callable[[str], Iterable[Any]], hold: bool) -> Switches:
        """Read the fields in the next rows. An absent one is false, or with `hold` as it was."""
        found = {}
        for field in self.fields:
            on, rows = self._last.get(field, False), []
            for cell in cells_of(field):
                on = is_true(cell) or (on and hold and is_blank(cell))
                rows.append(on)
            self._last[field], found[field] = on, np.array(rows, bool)
        return found

    def cells(self, sensors: Sequence[str], rows: int, switches: Switches) -> Mask | None:
        """The next rows' readings that are in maintenance, if any are."""
        if not (self.until or any(on.any() for on in switches.values())):
            return None
        timed = [WHOLE_STREAM in self.until or name in self.until for name in sensors]
        found = np.tile(np.array(timed, bool), (rows, 1))
        for field, on in switches.items():
            found |= on[:, None] & np.array([self._covers(field, name) for name in sensors], bool)
        return found

    def now(self, sensors: Sequence[str]) -> int:
        """How many of the sensors are in maintenance, as of the last row."""
        last = {field: np.array([on]) for field, on in self._last.items()}
        return 0 if (found := self.cells(sensors, 1, last)) is None else int(found.sum())

    def state(self) -> dict[str, Any]:
        return {"until": self.until, "while_true": self.while_true, "last": self._last}

    def restore(self, state: dict[str, Any]) -> None:
        self.until, self.while_true, self._last = state["until"], state["while_true"], state["last"]
        self._list_fields()

    def _list_fields(self) -> None:
        self.fields = list(dict.fromkeys([*self._configured, *self.while_true.values()]))
        self._last = {field: on for field, on in self._last.items() if field in self.fields}

    def _covers(self, field: str, sensor: str) -> bool:
        if field in (self.while_true.get(WHOLE_STREAM), self.while_true.get(sensor)):
            return True
        patterns = (self._configured[field] or ["*"]) if field in self._configured else []
        return any(sensor == each or fnmatchcase(sensor, each) for each in patterns)
