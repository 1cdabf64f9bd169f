"""MQTT as the service's transport, and its source: a session that the broker keeps for us."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from streamfilter.base.errors import UserError
from streamfilter.config.settings.mqtt import CONTROL, MqttSettings
from streamfilter.service.interfaces import (
    Input,
    Message,
    Position,
    Sink,
    Source,
    StateStore,
    Unavailable,
)
from streamfilter.service.logs import REPEAT
from streamfilter.service.metrics import Metrics
from streamfilter.service.mqtt.client import Connection, Delivery
from streamfilter.service.mqtt.hang_ups import HangUps
from streamfilter.service.mqtt.sink import MqttSink
from streamfilter.service.mqtt.store import FolderStore

log = logging.getLogger(__name__)


class MqttSource:
    """A message is acknowledged only by `commit`, when its output and the state are safe."""

    def __init__(
        self, settings: MqttSettings, connection: Connection, metrics: Metrics, left: list[Delivery]
    ) -> None:
        """`left` is what the last connection received and never committed."""
        self._settings, self._connection, self._metrics = settings, connection, metrics
        self._filters = [*settings.filters, settings.topic(CONTROL, "order", "+", "+", "+")]
        lost = (each for each in left if not (each.packet_id and connection.resumed))
        self.uncommitted = [each._replace(packet_id=0) for each in lost]  # the rest will come again
        self.enough, self._count, self._dropped, self._warn_at = 0, 0, 0, 0.0

    @property
    def position(self) -> Position:
        return Position({"filters": "\n".join(self._filters)}, {"source": self._count})

    def is_committed(self, position: Position) -> bool:
        return False

    def resume(self, position: Position | None) -> None:
        if position:
            self._count = position.offsets["source"]
            if stale := {*position.names["filters"].split("\n")}.difference(self._filters):
                self._connection.unsubscribe(sorted(stale))
            if not self._connection.resumed:
                log.warning("the broker has lost the session, and any messages that waited in it")
                self._metrics.sessions_lost.inc()
        self._connection.subscribe(self._filters)

    def take(self) -> Input:
        self.uncommitted += self._connection.receive(self.enough, self._settings.linger)
        self._count += len(self.uncommitted)
        control, messages = self._settings.topic(CONTROL, "").encode(), []
        commands: list[Message] = []
        for message, _, retained in self.uncommitted:
            if retained:
                continue
            if (topic := message[0] or b"").startswith(control):
                commands.append((topic.removeprefix(control), *message[1:]))
            else:
                messages.append(message)
        self._report()
        zeros = [0] * len(messages)
        return Input(messages, zeros, zeros, [], commands, not self._connection.backlog)

    def commit(self) -> None:
        self._connection.acknowledge(self.uncommitted)
        self.uncommitted = []

    def _report(self) -> None:
        connection = self._connection
        self._metrics.lag.labels(",".join(self._settings.filters), 0).set(connection.backlog)
        if dropped := connection.dropped - self._dropped:
            self._dropped += dropped
            self._metrics.skipped.inc(dropped)
            if time.monotonic() >= self._warn_at:
                self._warn_at = time.monotonic() + REPEAT
                log.warning("messages of QoS 0 come faster than they are cleaned: dropping some")


class MqttTransport:
    name = "MQTT"

    def __init__(self, settings: MqttSettings, metrics: Metrics) -> None:
        self._settings, self._metrics, self.address = settings, metrics, settings.broker
        self._store = FolderStore(settings.state)
        self._source: MqttSource | None = None
        self._hang_ups = HangUps()
        self._left: list[Delivery] = []

    def assignment(self) -> set[int]:
        return {0}

    @contextmanager
    def open(self, partition: int) -> Iterator[tuple[Source, Sink, StateStore]]:
        settings = self._settings
        try:
            connection = Connection(settings, settings.session, lasting=True)
        except UserError as refusal:  # a broker that starts up may refuse a good login
            raise Unavailable(str(refusal)) if self._source else refusal from None
        self._source = source = MqttSource(settings, connection, self._metrics, self._left)
        try:
            with closing(connection):
                yield source, MqttSink(settings, connection, self._hang_ups), self._store
        finally:
            self._left = source.uncommitted + connection.take(connection.backlog)

    def poll(self, enough: int) -> None:
        """The source does the waiting, since a lost connection is its failure."""
        assert self._source
        self._source.enough = enough

    def close(self) -> None:
        self._store.close()
