"""Settings of the service: Kafka, logins and metrics."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from streamfilter.config.settings.section import Section

TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")
TOPIC_PATTERN = re.compile(r"[A-Za-z0-9._*?-]*[*?][A-Za-z0-9._*?-]*|\^.*")
OWN_TOPICS = "output", "dead_letter", "incidents", "state", "control", "repartition"
RESERVED = {  # client options that delivery rests on
    "acks",
    "auto.offset.reset",
    "enable.auto.commit",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "isolation.level",
    "transactional.id",
}
INCREMENTAL = {"partition.assignment.strategy": "cooperative", "group.protocol": "consumer"}
TOGETHER = [("token_url", "client_id"), ("client_id", "client_secret")]


class LoginSettings(Section, frozen=True):
    tls: bool | None = None  # on where any other security setting is given
    ca: str | None = None  # PEM file of the brokers' authority; else the system's
    certificate: str | None = None  # PEM file, for mutual TLS
    key: str | None = None  # PEM file of the certificate's private key
    key_password: str | None = None  # where the key is encrypted
    username: str | None = None
    password: str | None = None  # write ${VARIABLE} to take it from the environment

    @property
    def logs_in(self) -> bool:
        return bool(self.username)

    @property
    def encrypted(self) -> bool:
        """A password travels in clear only under `tls: false`."""
        return any((self.ca, self.certificate, self.logs_in)) if self.tls is None else self.tls

    def problems(self) -> Iterator[tuple[str, str]]:
        if self.password and not self.username:
            yield "username", "username and password go together. Give both, or neither."
        if bool(self.certificate) != bool(self.key):
            yield "certificate", "certificate and key go together. Give both, or neither."
        for name in ("ca", "certificate", "key"):
            if (path := getattr(self, name)) and not Path(path).is_file():
                yield name, "there is no such file. Give the path of a PEM file."


class SecuritySettings(LoginSettings, frozen=True):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    token_url: str | None = None  # turns OAUTHBEARER on: the OIDC provider's token endpoint
    client_id: str | None = None
    client_secret: str | None = None
    scope: str | None = None
    extensions: dict[str, str] = field(default_factory=dict)  # sent to Kafka with the token
    aws_region: str | None = None  # turns OAUTHBEARER on, with Amazon MSK's IAM tokens

    @property
    def sasl(self) -> str | None:
        """Kafka's `sasl.mechanism`, where there is a login."""
        if self.token_url or self.aws_region:
            return "OAUTHBEARER"
        return (self.mechanism or "PLAIN") if self.username else None

    @property
    def logs_in(self) -> bool:
        return bool(self.sasl)

    @property
    def protocol(self) -> str:
        """Kafka's `security.protocol`."""
        return ("SASL_" if self.sasl else "") + ("SSL" if self.encrypted else "PLAINTEXT")

    def problems(self) -> Iterator[tuple[str, str]]:
        yield from super().problems()
        if self.username and not self.password:
            yield "username", "username and password go together. Give both, or neither."
        for one, other in TOGETHER:
            if bool(getattr(self, one)) != bool(getattr(self, other)):
                yield one, f"{one} and {other} go together. Give both, or neither."
        logins = [name for name in ("username", "token_url", "aws_region") if getattr(self, name)]
        if len(logins) > 1:
            yield logins[1], f"{logins[0]} gives another kind of login. Keep one of them."
        elif self.mechanism == "OAUTHBEARER" and logins in ([], ["username"]):
            yield "mechanism", "it needs a token. Give token_url, or aws_region for Amazon MSK."
        elif self.mechanism and self.sasl not in (None, self.mechanism):
            yield "mechanism", f"{logins[0]} logs in with {self.sasl}. Remove the mechanism."
        schemes = ("https://", "http://") if self.tls is False else "https://"
        if self.token_url and not self.token_url.startswith(schemes):
            yield "token_url", "the secret would travel in clear. Give an https:// address."
        if self.aws_region and not find_spec("aws_msk_iam_sasl_signer"):
            yield "aws_region", "Amazon's signer is not installed. Install the `msk` extra."


class KafkaSettings(Section, frozen=True):
    bootstrap_servers: str | tuple[str, ...]  # HOST:PORT, one or several
    input: str | tuple[str, ...]  # topics to read: names, patterns, or ^regular expressions
    output: str  # the topic to write
    group: str | None = None  # the consumer group; streamfilter.<output>
    dead_letter: str | None = None  # the topic for unreadable messages; <output>.dead-letter
    incidents: str | None = None  # the topic that tells of incidents; <output>.incidents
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

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.input,) if isinstance(self.input, str) else self.input

    @property
    def patterns(self) -> list[str]:
        return [each for each in self.inputs if TOPIC_PATTERN.fullmatch(each)]

    @property
    def several_inputs(self) -> bool:
        return len(self.inputs) > 1 or bool(self.patterns)

    @property
    def partitioned_topic(self) -> str:
        """The topic whose partitions the replicas share out."""
        return self.topic("repartition") if self.several_inputs else self.inputs[0]

    def matches(self, topic: str) -> bool:
        """Whether a pattern takes in this topic. None takes Kafka's own, or the service's."""
        if topic.startswith("_") or topic in map(self.topic, OWN_TOPICS):
            return False
        return any(
            re.fullmatch(each, topic) if each[0] == "^" else fnmatchcase(topic, each)
            for each in self.patterns
        )

    def topic(self, role: str) -> str:
        """The topic that the setting named `role` gives, or its default."""
        return getattr(self, role) or f"{self.output}.{role.replace('_', '-')}"

    def problems(self) -> Iterator[tuple[str, str]]:
        if not re.fullmatch(r"([^,/]+:\d{1,5}(,|$))+", self.servers):
            yield "bootstrap_servers", "this is not HOST:PORT. Write it like localhost:9092."
        yield from (("input", problem) for problem in self._input_problems())
        roles = dict.fromkeys(self.inputs, "input")
        for role in OWN_TOPICS:
            name = getattr(self, role)
            if isinstance(name, str) and not TOPIC_NAME.fullmatch(name):
                yield role, "Kafka allows only letters, digits, '.', '_' and '-'. Rename it."
            elif (first := roles.setdefault(self.topic(role), role)) != role:
                yield role, f"this is also the {first} topic. Give each a topic of its own."
        if self.client == "confluent-kafka" and not find_spec("confluent_kafka"):
            yield "client", "it is not installed. Install the `fast` extra, or use kafka-python."
        for name, value in self.options.items():
            if (dotted := name.replace("_", ".")) in RESERVED:
                yield f"options.{name}", "the service must set this itself. Remove it."
            elif dotted in INCREMENTAL and INCREMENTAL[dotted] in str(value).lower():
                yield f"options.{name}", "incremental rebalancing is not supported. Remove it."

    def _input_problems(self) -> Iterator[str]:
        if not self.inputs:
            yield "the list is empty. Name a topic."
        for each in self.inputs:
            if each.startswith("^"):
                try:
                    re.compile(each)
                except re.error as error:
                    yield f"this is no regular expression ({error})."
            elif not (TOPIC_NAME.fullmatch(each) or each in self.patterns):
                yield (
                    "Kafka allows only letters, digits, '.', '_' and '-'. Give a name, a list "
                    "such as [a, b], a pattern such as site-*, or a regular expression after ^."
                )


class MetricsSettings(Section, frozen=True):
    host: str = "127.0.0.1"  # where /metrics, /healthz and /readyz listen
    port: Annotated[int, Meta(ge=0, le=65535)] = 9464  # 0 takes any free port
    max_streams: Annotated[int, Meta(ge=0)] = 1000  # streams with a label of their own
    max_sensors: Annotated[int, Meta(ge=0)] = 2000  # the same for sensors, over all streams
    values: tuple[str, ...] = ()  # patterns of the sensors whose readings are exported
