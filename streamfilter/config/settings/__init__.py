"""Typed settings, laid out like the configuration file."""

from msgspec import field

from streamfilter.config.settings.file import FileSettings
from streamfilter.config.settings.filter import FilterSettings
from streamfilter.config.settings.input import InputSettings, LimitSettings, OutputSettings
from streamfilter.config.settings.service import KafkaSettings, MetricsSettings


class Settings(FilterSettings, frozen=True):
    model: str | None = None
    input: InputSettings = field(default_factory=InputSettings)
    output: OutputSettings = field(default_factory=OutputSettings)
    limits: LimitSettings = field(default_factory=LimitSettings)
    file: FileSettings = field(default_factory=FileSettings)
    kafka: KafkaSettings | None = None
    metrics: MetricsSettings = field(default_factory=MetricsSettings)
