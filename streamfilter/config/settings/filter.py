"""Settings of the filter itself."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal

from msgspec import Meta, field, structs

from streamfilter.config.settings.input import MOST_SENSORS, seconds
from streamfilter.config.settings.section import Section

Mode = Literal["repair", "reconcile", "flag"]
Kind = Literal["level", "state", "counter", "angle", "burst"]


class SensorSettings(Section, frozen=True):
    min: float | None = None  # a reading outside min and max is replaced
    max: float | None = None
    missing: float | tuple[float, ...] = ()  # values that stand for "no reading"
    kind: Kind | None = None  # learned if unset
    mode: Mode | None = None  # the stream's if unset
    max_repair: Annotated[int, Meta(ge=0)] | str | None = None  # records, or a duration such as 2h

    def problems(self) -> Iterator[tuple[str, str]]:
        if isinstance(self.max_repair, str) and seconds(self.max_repair) is None:
            yield "max_repair", "give a count of records, or a length of time such as 15min or 2h."


class RefitSettings(Section, frozen=True):
    window: Annotated[int, Meta(ge=200, le=100_000)] = 3000
    every: Annotated[int, Meta(ge=50)] | None = None
    frozen: bool = False


class FilterSettings(Section, frozen=True, dict=True):
    mode: Mode = "repair"
    alarm_rate: Annotated[float, Meta(gt=0, le=0.2)] = 0.005
    refit: RefitSettings = field(default_factory=RefitSettings)
    sensors: dict[str, SensorSettings] = field(default_factory=dict)

    def of_sensor(self, name: str) -> SensorSettings:
        """Each key comes from the sensor's own entry, else from the last pattern that sets it."""
        return self._merged(name)

    def repairs(self, name: str) -> bool:
        """Whether this sensor's readings may be changed."""
        return ((self.sensors and self._merged(name).mode) or self.mode) != "flag"

    @cached_property
    def modes(self) -> set[Mode]:
        """The stream's, and those that sensors have of their own."""
        return {self.mode, *(entry.mode for entry in self.sensors.values() if entry.mode)}

    @cached_property
    def _merged(self) -> Callable[[str], SensorSettings]:
        return lru_cache(2 * MOST_SENSORS)(self._merge)

    def _merge(self, name: str) -> SensorSettings:
        merged: dict[str, Any] = {}
        unset = SensorSettings()
        patterns = [p for p in self.sensors if p != name and fnmatchcase(name, p)]
        for entry in (self.sensors[key] for key in (*patterns, name) if key in self.sensors):
            merged |= {k: v for k, v in structs.asdict(entry).items() if v != getattr(unset, k)}
        return SensorSettings(**merged) if merged else unset
