"""Typed settings, laid out like the configuration file."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, field

from streamfilter.config.settings.file import FileSettings
from streamfilter.config.settings.filter import FilterSettings
from streamfilter.config.settings.input import InputSettings, LimitSettings, OutputSettings, seconds
from streamfilter.config.settings.mqtt import MqttSettings
from streamfilter.config.settings.registry import RegistrySettings
from streamfilter.config.settings.service import KafkaSettings, MetricsSettings

WHOLE_FILE = "file"  # the `delay` of a finished file, which no configuration can give


class Settings(FilterSettings, frozen=True):
    model: str | None = None
    delay: Annotated[int, Meta(ge=0, le=10_000)] | str = 0  # records, or a duration such as "2min"
    maintenance: dict[str, tuple[str, ...]] = field(default_factory=dict)  # sensors, by field
    input: InputSettings = field(default_factory=InputSettings)
    output: OutputSettings = field(default_factory=OutputSettings)
    limits: LimitSettings = field(default_factory=LimitSettings)
    file: FileSettings = field(default_factory=FileSettings)
    kafka: KafkaSettings | None = None
    mqtt: MqttSettings | None = None
    schema_registry: RegistrySettings | None = None
    metrics: MetricsSettings = field(default_factory=MetricsSettings)

    def problems(self) -> Iterator[tuple[str, str]]:
        if self.kafka and self.mqtt:
            yield "mqtt", "a service reads either Kafka or MQTT. Remove one of the two sections."
        delay = self.delay
        if isinstance(delay, str) and (seconds(delay) is None or not delay.strip()[-1].isalpha()):
            yield "delay", "give a number of records up to 10,000, or a time such as 30s or 2min."
