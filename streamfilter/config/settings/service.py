"""Settings of the Kafka service."""

import re
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from streamfilter.config.settings.section import Section

TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")
RESERVED = {  # client options that delivery rests on
    "acks",
    "auto.offset.reset",
    "enable.auto.commit",
    "enable.idempotence",
    "group.id",
    "isolation.level",
    "transactional.id",
}


class SecuritySettings(Section, frozen=True):
    tls: bool | None = None  # on where any other security setting is given
    ca: str | None = None  # PEM file of the brokers' authority; else the system's
    certificate: str | None = None  # PEM file, for mutual TLS
    key: str | None = None  # PEM file of the certificate's private key
    key_password: str | None = None  # where the key is encrypted
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"  # of SASL
    username: str | None = None  # turns SASL on
    password: str | None = None  # write ${VARIABLE} to take it from the environment

    @property
    def protocol(self) -> str:
        """Kafka's `security.protocol`. A password travels in clear only under `tls: false`."""
        tls = any((self.ca, self.certificate, self.username)) if self.tls is None else self.tls
        return ("SASL_" if self.username else "") + ("SSL" if tls else "PLAINTEXT")

    def problems(self) -> Iterator[tuple[str, str]]:
        for one, other in (("username", "password"), ("certificate", "key")):
            if bool(getattr(self, one)) != bool(getattr(self, other)):
                yield one, f"{one} and {other} go together. Give both, or neither."
        for name in ("ca", "certificate", "key"):
            if (path := getattr(self, name)) and not Path(path).is_file():
                yield name, "there is no such file. Give the path of a PEM file."


class KafkaSettings(Section, frozen=True):
    bootstrap_servers: str | tuple[str, ...]  # HOST:PORT, one or several
    input: str  # the topic to read
    output: str  # the topic to write
    group: str | None = None  # the consumer group; streamfilter.<output>
    dead_letter: str | None = None  # the topic for unreadable messages; <output>.dead-letter
    state: str | None = None  # the topic that keeps what was learned; <output>.state
    control: str | None = None  # the topic that carries operators' commands; <output>.control
    repartition: str | None = None  # the topic where tags meet; <output>.repartition
    join_partitions: bool = True  # false: related tags already share a partition
    client: Literal["confluent-kafka", "kafka-python"] | None = None  # the first, if installed
    guarantee: Literal["exactly_once", "at_least_once"] = "exactly_once"  # the first transacts
    linger: Annotated[float, Meta(ge=0.001, le=10)] = 0.05  # seconds to gather a batch
    batch: Annotated[int, Meta(ge=1, le=100_000)] = 50_000  # the most messages in one commit
    security: SecuritySettings = field(default_factory=SecuritySettings)
    options: dict[str, bool | int | float | str] = field(default_factory=dict)  # for the client

    @property
    def servers(self) -> str:
        given = self.bootstrap_servers
        return (given if isinstance(given, str) else ",".join(given)).replace(" ", "")

    @property
    def group_id(self) -> str:
        return self.group or f"streamfilter.{self.output}"

    @property
    def exactly_once(self) -> bool:
        return self.guarantee == "exactly_once"

    def topic(self, role: str) -> str:
        """The topic that the setting named `role` gives, or its default."""
        return getattr(self, role) or f"{self.output}.{role.replace('_', '-')}"

    def problems(self) -> Iterator[tuple[str, str]]:
        if not re.fullmatch(r"([^,/]+:\d{1,5}(,|$))+", self.servers):
            yield "bootstrap_servers", "this is not HOST:PORT. Write it like localhost:9092."
        roles: dict[str, str] = {}
        for role in ("input", "output", "dead_letter", "state", "control", "repartition"):
            name = getattr(self, role)
            if isinstance(name, str) and not TOPIC_NAME.fullmatch(name):
                yield role, "Kafka allows only letters, digits, '.', '_' and '-'. Rename it."
            elif (first := roles.setdefault(self.topic(role), role)) != role:
                yield role, f"this is also the {first} topic. Give each a topic of its own."
        if self.client == "confluent-kafka" and not find_spec("confluent_kafka"):
            yield "client", "it is not installed. Install the `fast` extra, or use kafka-python."
        for name in self.options:
            if name.replace("_", ".") in RESERVED:
                yield f"options.{name}", "the service must set this itself. Remove it."


class MetricsSettings(Section, frozen=True):
    host: str = "127.0.0.1"  # where /metrics, /healthz and /readyz listen
    port: Annotated[int, Meta(ge=0, le=65535)] = 9464  # 0 takes any free port
    max_streams: Annotated[int, Meta(ge=0)] = 1000  # streams with a label of their own
    max_sensors: Annotated[int, Meta(ge=0)] = 2000  # the same for sensors, over all streams
