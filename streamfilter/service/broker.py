"""What the commands ask of a broker, and the choice of one. Any call may raise `Unavailable`."""

from collections.abc import Iterator
from typing import Protocol

from streamfilter.base.errors import UserError
from streamfilter.config.settings import Settings
from streamfilter.service.commands import Command
from streamfilter.service.interfaces import Message, Role, Sample, Transport
from streamfilter.service.metrics import Metrics


class Broker(Protocol):
    input: str | tuple[str, ...]
    output: str
    client: str
    guarantee: str
    silence: str  # for an error message: what does not answer
    advice: str

    def transport(self, metrics: Metrics) -> Transport: ...

    def sample(self, count: int, wait: float) -> Sample:
        """The input's latest messages, or those that come in time. It writes nothing."""

    def states(self) -> Iterator[tuple[int, dict[bytes, bytes]]]:
        """What each partition has stored. This needs no replica to be up."""

    def deliver(self, command: Command, partition: int | None, wait: float) -> list[bytes]:
        """Send a command to one partition or all, and await their replies."""

    def follow(self, role: Role, since: float, watch: bool) -> Iterator[tuple[list[Message], bool]]:
        """What the service wrote from this time on, in batches that never end.

        With each comes whether all is read that there was at the start. Keys name the streams.
        A broker that keeps no past refuses, unless the caller will `watch` what comes.
        """

    def close(self) -> None: ...


def broker_for(settings: Settings) -> Broker:
    """Nothing is sent until it is used."""
    if settings.mqtt:
        from streamfilter.service.mqtt.broker import MqttBroker

        return MqttBroker(settings.mqtt)
    if settings.kafka:
        from streamfilter.service.kafka.broker import KafkaBroker

        return KafkaBroker(settings)
    raise UserError(
        "the configuration has no `kafka` section. Add one with bootstrap_servers, input and "
        "output; or an `mqtt` section with broker, input, output and state."
    )
