"""One partition of the input, or of the repartition topic, with the commands for it."""

import logging
import time
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from streamfilter.base.errors import UserError
from streamfilter.service.interfaces import DeadMessage, Input, Position
from streamfilter.service.kafka import offsets
from streamfilter.service.kafka.client import Consumer, MessageBatch, TopicPartition, read_to_end
from streamfilter.service.kafka.origin import as_first_sent, keyed_by_topic
from streamfilter.service.kafka.router import UNREADABLE
from streamfilter.service.kafka.topics import Topic
from streamfilter.service.kafka.transaction import Context, Transaction

log = logging.getLogger(__name__)
SEVERAL = "*"  # in place of the input's name
IDLE = 1.0  # seconds without input, after which it commits past a transaction's marker


class KafkaSource:
    """Make one only after the last owner is fenced: its last transaction is then settled."""

    def __init__(self, context: Context, transaction: Transaction, number: int) -> None:
        self._context, self._transaction, topics = context, transaction, context.topics
        self._topic = topics.get("repartition", context.partitioned)
        self.tp, self._control = self._topic.at(number), topics["control"].at(number)
        self._names = {
            "group": context.settings.group_id,
            "input": SEVERAL if context.settings.several_inputs else context.inputs[0].name,
            "source": self._topic.name,
            **{f"id/{t.name}": t.id for t in (*context.inputs, self._topic, topics["control"])},
        }
        self.positions: dict[TopicPartition, int] = {}
        self._polled: Mapping[TopicPartition, MessageBatch] = {}
        self._skipped, self._idle_at, self._drained = 0, 0.0, False
        with closing(context.cluster.consumer()) as consumer:
            self._committed = offsets.committed(consumer, self._topic, number)
            self._inputs, self._commands = map(consumer.offset_range, (self.tp, self._control))

    @property
    def position(self) -> Position:
        at = self.positions
        return Position(self._names, {"source": at[self.tp], "control": at[self._control]})

    @property
    def reached(self) -> dict[TopicPartition, int]:
        return {self.tp: self.positions[self.tp]}

    def is_committed(self, position: Position) -> bool:
        same = self._continues(position) and not _recreated(position, self._topic)
        return same and bool(self._committed and self._committed[0] == position.offsets["source"])

    def resume(self, position: Position | None) -> None:
        offset, self._skipped = offsets.start(self.tp, self._inputs, self._start(position))
        commands = position.offsets["control"] if position else self._commands.stop
        if position and _recreated(position, self._context.topics["control"]):
            commands = 0
        commands = min(max(commands, self._commands.start), self._commands.stop)
        self.positions = {self.tp: offset, self._control: commands}

    def receive(self, polled: Mapping[TopicPartition, MessageBatch], consumer: Consumer) -> None:
        self._polled = {tp: polled[tp] for tp in self.positions if tp in polled}
        self._drained = consumer.lag(self.tp) == 0
        if self.tp in polled:
            self._idle_at = time.monotonic() + IDLE
        elif time.monotonic() > self._idle_at:  # or a deleted marker would count as unread input
            self.positions[self.tp] = consumer.position(self.tp)

    def take(self) -> Input:
        polled, self._polled, number = self._polled, {}, self.tp.partition
        self.positions |= {tp: batch.end for tp, batch in polled.items()}
        messages, found_at, unreadable = polled.get(self.tp, MessageBatch([], [], []))
        read: Any = messages, [number] * len(messages), found_at
        if messages and "repartition" in self._context.topics:
            read = [*map(list, zip(*map(as_first_sent, *read), strict=True))]
            if self._context.keyed_by_topic:
                read[0] = [*map(keyed_by_topic, read[0])]
        dead = [DeadMessage(message, number, offset, UNREADABLE) for offset, message in unreadable]
        commands = polled[self._control].messages if self._control in polled else []
        return Input._make([*read, dead, commands, self._drained])

    def commit(self) -> None:
        self._transaction.commit(self.reached)
        self._context.metrics.skipped.inc(self._skipped)
        self._skipped = 0

    def _continues(self, position: Position) -> bool:
        return all(position.names[name] == self._names[name] for name in ("group", "source"))

    def _start(self, position: Position | None) -> int | None:
        """The state's own offset, unless the group is new or somebody has set its offsets."""
        group_offset, metadata = self._committed or (None, "")
        facts: dict[str, object] = {"partition": self.tp.partition}
        if not position:
            if metadata:
                log.warning("the state is gone, so the streams warm up again", extra=facts)
            return group_offset
        self._check_topics(position)
        for topic in {*self._context.inputs, self._topic}:
            if _recreated(position, topic):
                facts["topic"] = topic.name
                log.warning("the topic was recreated: reading it from its start", extra=facts)
        if group_offset is not None and not metadata:
            return group_offset
        if _recreated(position, self._topic):
            return 0
        if not self._continues(position):
            return group_offset
        reached = position.offsets["source"]
        if metadata.startswith("exactly_once") and (group_offset or 0) > reached:
            raise UserError(
                f"it ends at offset {reached}, but the group has come to {group_offset}. "
                "Delete the topic to learn again from there."
            )
        return reached

    def _check_topics(self, position: Position) -> None:
        names, cluster = position.names, self._context.cluster
        if names["input"] not in (SEVERAL, *(topic.name for topic in self._context.inputs)):
            raise UserError(
                f"it belongs to a service that reads {names['input']!r}. "
                "Give this one a kafka.state, kafka.control and kafka.group of its own."
            )
        old = TopicPartition(names["source"], self.tp.partition)
        if old.topic not in (names["input"], self.tp.topic) and cluster.partitions(old.topic):
            with closing(cluster.consumer()) as consumer:
                if any(read_to_end(consumer, old, position.offsets["source"])):
                    raise UserError(
                        f"{old.topic!r} holds messages that are not yet cleaned. "
                        "Run with the earlier settings until it is drained."
                    )


def _recreated(position: Position, topic: Topic) -> bool:
    return offsets.recreated(position.names.get(f"id/{topic.name}", ""), topic)
