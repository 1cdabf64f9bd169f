"""A batch of messages whose numbers a kernel has found, to be cleaned in bulk."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from streamfilter.base.arrays import Floats, Ints, Mask
from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs.editing import Edits
from streamfilter.codecs.members import Scan, gather
from streamfilter.codecs.quality import Quality, render
from streamfilter.config.settings import Settings


class Scanned(ABC):
    """Each message is one flat record. The output is what its codec would write one by one."""

    def __init__(self, found: Scan, keys: list[str], settings: Settings) -> None:
        self.found, self.keys, self.settings = found, keys, settings
        self._cells: dict[str, list[Any]] = {}
        self._times: dict[str, Floats] = {}

    @abstractmethod
    def _read_cells(self, key: str) -> list[Any]: ...

    @abstractmethod
    def _read_times(self, key: str) -> Floats: ...

    @abstractmethod
    def write(
        self, rows: Ints, columns: Ints, sensors: tuple[str, ...], raw: Floats, verdicts: Verdicts
    ) -> list[bytes]: ...

    def cells(self, key: str) -> list[Any]:
        """Each message's value for a key, or None."""
        if key not in self._cells:
            self._cells[key] = self._read_cells(key)
        return self._cells[key]

    def times(self, key: str) -> Floats:
        if key not in self._times:
            self._times[key] = self._read_times(key)
        return self._times[key]

    def gather(self, rows: Ints, columns: Ints, allowed: Ints, width: int) -> Floats | None:
        """Each key's numbers in its column, or -1. None if a value's kind is not allowed."""
        values = np.full((len(rows), width), np.nan)
        return values if gather(self.found, rows, allowed, columns, values) else None

    def absent(self, rows: Ints, columns: Ints, values: Floats) -> Mask:
        """The gaps among the gathered values that are not even reported as null."""
        marked = np.zeros_like(values)
        gather(self.found, rows, np.full(len(columns), -1), columns, marked)
        return np.isnan(values) & (marked == 0)

    def _members(self, key: str) -> Ints:
        number = self.keys.index(key) if key in self.keys else -1
        return np.flatnonzero(self.found.members["name"][: self.found.firsts[-1]] == number)

    def _rendered(
        self, rows: Ints, columns: Ints, sensors: tuple[str, ...], verdicts: Verdicts
    ) -> tuple[list[Quality], dict[int, Edits]]:
        raw: Any = self.gather(rows, columns, np.full(len(columns), -1), len(sensors))  # none held
        flagged = np.flatnonzero(verdicts.flag)
        pairs = zip(flagged.tolist(), raw.take(flagged).tolist(), strict=True)
        cells: Any = {at: cell if cell == cell else None for at, cell in pairs}
        return render(verdicts, sensors, cells, self.settings)
