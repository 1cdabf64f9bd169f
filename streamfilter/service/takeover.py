"""Taking over a partition: read what the last owner left, and decide where to go on."""

import logging
from contextlib import closing
from typing import NamedTuple

from streamfilter.base.errors import UserError
from streamfilter.pipeline.messages import Cleaned, MessagePipeline
from streamfilter.service import recovery
from streamfilter.service.kafka import offsets
from streamfilter.service.kafka.client import TopicPartition, Unavailable, read_to_end
from streamfilter.service.kafka.topics import Topic
from streamfilter.service.state_log import CHECKPOINT, Checkpoint, StateLog
from streamfilter.service.task import Context

log = logging.getLogger(__name__)


class Resumed(NamedTuple):
    log: StateLog
    pipeline: MessagePipeline
    positions: dict[TopicPartition, int]
    moved: bool  # a checkpoint must record where, and under what settings, the journal starts
    reconfigured: bool
    leftover: Cleaned | None  # rows that were half built under other settings
    skipped: int  # offsets that were deleted unread


def topic_ids(context: Context) -> dict[str, str]:
    roles = context.topics.keys() & {"input", "repartition", "control"}
    return {context.topics[role].name: context.topics[role].id for role in sorted(roles)}


class Takeover:
    """Make one only after the last owner is fenced: its last transaction is then settled."""

    def __init__(self, context: Context, source: TopicPartition, control: TopicPartition) -> None:
        self._context, self._source, self._control = context, source, control
        self._topic = context.topics.get("repartition", context.topics["input"])
        self._place = context.topics["state"].at(source.partition)
        with closing(context.cluster.consumer()) as consumer:
            self._group_offset = offsets.committed(consumer, self._topic, source.partition)
            self._inputs, self._orders = (
                consumer.offset_range(source),
                consumer.offset_range(control),
            )
            self._written = consumer.offset_range(self._place)
            self._stored = recovery.read_state(consumer, self._place)

    def lost_state_at(self) -> int | None:
        """The group's offset, if the state that went with it is gone."""
        return (
            self._group_offset.offset
            if self._group_offset and CHECKPOINT not in self._stored
            else None
        )

    def resume(self) -> Resumed:
        context, source = self._context, self._source
        state = StateLog(self._stored, context.topics["state"].limit)
        try:
            pipeline, old, checkpoint, reached = recovery.recover(
                state, self._stored, context.settings, context.model
            )
            offset, skipped = offsets.start(source, self._inputs, self._start(checkpoint, reached))
        except UserError as error:
            with closing(context.cluster.consumer()) as consumer:
                if consumer.offset_range(self._place).stop != self._written.stop:
                    raise Unavailable("another replica is writing this state") from None
            where = f"partition {source.partition} of {self._place.topic!r}"
            raise UserError(f"kafka.state: cannot use {where}: {error}") from None
        leftover, reconfigured = None, old is not context.settings
        if reconfigured:
            log.info("the settings have changed", extra={"partition": source.partition})
            if (old.input, old.output) != (context.settings.input, context.settings.output):
                leftover = pipeline.flush()
            snapshots = {name: part for name, part in pipeline.snapshot() if part is not None}
            pipeline = recovery.new_pipeline(context.settings, context.model)
            pipeline.restore(snapshots)
        pipeline.streams.reset_counts()
        control = checkpoint.control_offset if checkpoint else self._orders.stop
        if checkpoint and self._recreated(checkpoint, context.topics["control"]):
            control = 0
        control = min(max(control, self._orders.start), self._orders.stop)
        moved = reconfigured or not self._continues(checkpoint) or offset != reached
        moved |= checkpoint is None or checkpoint.topic_ids != topic_ids(context)
        positions = {source: offset, self._control: control}
        return Resumed(state, pipeline, positions, moved, reconfigured, leftover, skipped)

    def _recreated(self, checkpoint: Checkpoint, topic: Topic) -> bool:
        return offsets.recreated(checkpoint.topic_ids.get(topic.name, ""), topic)

    def _continues(self, checkpoint: Checkpoint | None) -> bool:
        ours = (self._context.kafka.group_id, self._source.topic)
        return checkpoint is not None and (checkpoint.group, checkpoint.source) == ours

    def _start(self, checkpoint: Checkpoint | None, reached: int) -> int | None:
        """The state's own offset, unless the group is new or somebody has set its offsets."""
        committed = self._group_offset
        facts: dict[str, object] = {"partition": self._source.partition}
        if checkpoint:
            self._check_source(checkpoint, reached)
        elif committed and committed.metadata:
            log.warning("the state is gone, so the streams warm up again", extra=facts)
        for topic in {self._context.topics["input"], self._topic}:
            if checkpoint and self._recreated(checkpoint, topic):
                facts["topic"] = topic.name
                log.warning("the topic was recreated: reading it from its start", extra=facts)
                if topic == self._topic:
                    return committed.offset if committed and not committed.metadata else 0
        if not self._continues(checkpoint) or (committed and not committed.metadata):
            return committed.offset if committed else None
        if (
            committed
            and committed.metadata.startswith("exactly_once")
            and committed.offset > reached
        ):
            raise UserError(
                f"it ends at offset {reached}, but the group has come to {committed.offset}. "
                "Delete the topic to learn again from there."
            )
        return reached

    def _check_source(self, checkpoint: Checkpoint, reached: int) -> None:
        kafka = self._context.kafka
        if checkpoint.input != kafka.input:
            raise UserError(
                f"it belongs to a service that reads {checkpoint.input!r}. "
                "Give this one a kafka.state, kafka.control and kafka.group of its own."
            )
        if checkpoint.source not in (kafka.input, self._source.topic):
            old = TopicPartition(checkpoint.source, self._source.partition)
            with closing(self._context.cluster.consumer()) as consumer:
                if self._context.cluster.partitions(old.topic) and any(
                    read_to_end(consumer, old, reached)
                ):
                    raise UserError(
                        f"{old.topic!r} holds messages that are not yet cleaned. "
                        "Run with the earlier settings until it is drained."
                    )
