"""The latest reading of the sensors that `metrics.values` chooses."""

from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from math import isnan
from typing import Any

from streamfilter.base.arrays import Floats
from streamfilter.base.verdicts import Verdicts

FAMILIES = {
    "sensor_raw": "The last reading, as it came.",
    "sensor_value": "The last reading, as cleaned.",
    "sensor_low": "The low end of its 95% interval, if it was flagged.",
    "sensor_high": "The high end of its 95% interval, if it was flagged.",
}


class LatestValues:
    """An observer of a partition's streams."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        self._rows: dict[str, tuple[Sequence[str], list[Any]]] = {}

    def __call__(
        self, stream: str, sensors: Sequence[str], stamps: Any, raw: Floats, verdicts: Verdicts
    ) -> None:
        fields = verdicts.flag, raw, verdicts.value, verdicts.low, verdicts.high
        self._rows[stream] = sensors, [field[-1].copy() for field in fields]

    def chooses(self, sensor: str) -> bool:
        return any(sensor == each or fnmatchcase(sensor, each) for each in self._patterns)

    def keep(self, streams: Collection[str]) -> None:
        self._rows = {name: row for name, row in self._rows.items() if name in streams}

    def of(self, stream: str) -> Iterator[tuple[str, str, float]]:
        """Families, sensors and values."""
        sensors, fields = self._rows.get(stream, ((), []))
        for sensor, flag, *values in zip(sensors, *fields, strict=True):
            if self.chooses(sensor):
                shown = zip(FAMILIES, values if flag else values[:1] * 2, strict=False)
                yield from ((name, sensor, value) for name, value in shown if not isnan(value))
