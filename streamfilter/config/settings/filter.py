"""Settings of the filter itself."""

from typing import Annotated, Literal

from msgspec import Meta, field

from streamfilter.config.settings.section import Section


class SensorSettings(Section, frozen=True):
    min: float | None = None  # a reading outside min and max is replaced
    max: float | None = None
    missing: float | tuple[float, ...] = ()  # values that stand for "no reading"


class RefitSettings(Section, frozen=True):
    window: Annotated[int, Meta(ge=200, le=100_000)] = 3000
    every: Annotated[int, Meta(ge=50)] | None = None
    frozen: bool = False


class FilterSettings(Section, frozen=True):
    mode: Literal["repair", "flag"] = "repair"
    alarm_rate: Annotated[float, Meta(gt=0, le=0.2)] = 0.005
    refit: RefitSettings = field(default_factory=RefitSettings)
    sensors: dict[str, SensorSettings] = field(default_factory=dict)
