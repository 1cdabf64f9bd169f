"""An MQTT broker, as the commands use it. Each look is a session of its own, which leaves none."""

import secrets
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from streamfilter.base.errors import StreamfilterError, UserError
from streamfilter.config.settings.mqtt import CONTROL, INCIDENTS, MqttSettings
from streamfilter.service.commands import Command, reply_key
from streamfilter.service.interfaces import Message, Role, Sample, Transport
from streamfilter.service.metrics import Metrics
from streamfilter.service.mqtt.client import Connection, Delivery, Publication
from streamfilter.service.mqtt.sink import OWN
from streamfilter.service.mqtt.store import FolderStore, read_state
from streamfilter.service.mqtt.transport import MqttTransport


class MqttBroker:
    client, guarantee = "paho-mqtt", "at_least_once"

    def __init__(self, settings: MqttSettings) -> None:
        self._settings, self.input, self.output = settings, settings.input, settings.output
        self.silence = f"the MQTT broker does not answer at {settings.broker}"
        self.advice = "Check mqtt.broker and mqtt.security, and that the broker is up."

    def transport(self, metrics: Metrics) -> Transport:
        return MqttTransport(self._settings, metrics)

    def sample(self, count: int, wait: float) -> Sample:
        settings, deadline = self._settings, time.monotonic() + wait
        heard: list[Delivery] = []
        with self._listening(*settings.filters, retained=True) as connection:
            while len(heard) < count and time.monotonic() < deadline:
                heard += connection.receive(count - len(heard), 0.05)
        live = [each for each in heard if not each.retained]
        tls = "TLS" if settings.security.encrypted else "no TLS"
        lines = [
            f"Connected to {settings.broker} (MQTT {settings.version}, {tls}).",
            f"  input: {', '.join(settings.filters)}",
            f"  output: {', '.join(map(settings.topic, settings.filters))}",
            f"  state: {settings.state}",
        ]
        if len(live) < len(heard):
            lines.append(f"Retained messages, which `run` ignores: {len(heard) - len(live):,}.")
        if unsafe := sum(not each.packet_id for each in live):
            lines.append(f"Messages of QoS 0, which are lost while `run` is down: {unsafe:,}.")
        if not heard:
            lines.append(f"Nothing came in {wait:g} s. Check mqtt.input, or give a longer --wait.")
        return Sample(lines, [], [each.message for each in live or heard])

    def states(self) -> Iterator[tuple[int, dict[bytes, bytes]]]:
        yield 0, read_state(self._settings.state)

    def deliver(self, command: Command, partition: int | None, wait: float) -> list[bytes]:
        if partition:
            raise UserError("on MQTT there are no partitions. Leave out --partition.")
        identity, topic = secrets.token_hex(8).encode(), self._settings.topic
        with self._listening(topic(CONTROL, reply_key(identity).decode())) as connection:
            pieces = command.messages(identity, min(connection.limit, FolderStore.limit))
            sent = (Publication(topic(CONTROL, (m[0] or b"").decode()), m[1]) for m in pieces)
            for cause in connection.publish(sent).values():
                raise UserError(f"the MQTT broker refused the command ({cause}).")
            deadline = time.monotonic() + wait
            while time.monotonic() < deadline:
                if replies := connection.receive(1, 0.05):
                    return [replies[0].message[1] or b""]
        raise StreamfilterError(
            f"the service did not answer within {wait:g} s. If the broker keeps its session, "
            "the command takes effect once it runs."
        )

    def follow(self, role: Role, since: float, watch: bool) -> Iterator[tuple[list[Message], bool]]:
        if not watch:
            raise UserError(
                "an MQTT broker keeps no past messages. Add --watch, to see what comes."
            )
        topic, output = self._settings.topic, role == "output"
        prefix = len(topic("").encode())
        with self._listening(topic("#" if output else INCIDENTS)) as connection:
            while True:
                heard = (each.message for each in connection.receive(10_000, 0.2))
                messages = [((m[0] or b"")[prefix:], *m[1:]) for m in heard]
                yield [m for m in messages if not (output and OWN.match(m[0]))], True

    def close(self) -> None:
        pass

    @contextmanager
    def _listening(self, *filters: str, retained: bool = False) -> Iterator[Connection]:
        session = f"{self._settings.session}.{secrets.token_hex(4)}"
        with closing(Connection(self._settings, session, lasting=False)) as connection:
            connection.subscribe(filters, retained)
            yield connection
