"""Taking over a partition: read what the last owner left, and decide where to go on."""

import logging
from contextlib import closing
from typing import NamedTuple

from streamfilter.base.errors import UserError
from streamfilter.pipeline.messages import Cleaned, MessagePipeline
from streamfilter.service import recovery
from streamfilter.service.kafka.transport import Place, Unavailable, read_to_end
from streamfilter.service.state import Checkpoint, StateLog
from streamfilter.service.task import Context

log = logging.getLogger(__name__)


class Resumed(NamedTuple):
    log: StateLog
    pipeline: MessagePipeline
    positions: dict[Place, int]
    moved: bool  # a checkpoint must record where, and under what settings, the journal starts
    reconfigured: bool
    leftover: Cleaned | None  # rows that were half built under other settings


class Takeover:
    """Make one only after the last owner is fenced: its last transaction is then settled."""

    def __init__(self, context: Context, source: Place, control: Place) -> None:
        self._context, self._source, self._control = context, source, control
        self._place = context.topics["state"].at(source.partition)
        with closing(context.cluster.reader()) as reader:
            self._bookmark = reader.bookmark(source)
            self._inputs, self._orders = reader.span(source), reader.span(control)
            self._written = reader.span(self._place)
            self._stored = recovery.read_state(reader, self._place)

    def resume(self) -> Resumed:
        context, source = self._context, self._source
        state = StateLog(self._stored, context.topics["state"].limit)
        try:
            pipeline, old, checkpoint, reached = recovery.recover(
                state, self._stored, context.settings, context.model
            )
            offset = self._start(checkpoint, reached)
        except UserError as error:
            with closing(context.cluster.reader()) as reader:
                if reader.span(self._place).stop != self._written.stop:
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
        control = (
            min(checkpoint.control_offset, self._orders.stop) if checkpoint else self._orders.stop
        )
        positions = {source: offset, self._control: max(control, self._orders.start)}
        moved = reconfigured or not self._continues(checkpoint) or offset != reached
        return Resumed(state, pipeline, positions, moved, reconfigured, leftover)

    def _continues(self, checkpoint: Checkpoint | None) -> bool:
        ours = (self._context.kafka.group_id, self._source.topic)
        return checkpoint is not None and (checkpoint.group, checkpoint.source) == ours

    def _start(self, checkpoint: Checkpoint | None, reached: int) -> int:
        """The state's own offset, unless the group is new or somebody has set its offsets."""
        bookmark, facts = self._bookmark, {"partition": self._source.partition}
        if checkpoint:
            self._check_source(checkpoint, reached)
        elif bookmark and bookmark.note:
            log.warning("the state is gone, so the streams warm up again", extra=facts)
        if self._continues(checkpoint) and (not bookmark or bookmark.note):
            offset = reached
            if bookmark and bookmark.note == "exactly_once" and bookmark.offset > reached:
                raise UserError(
                    f"it ends at offset {reached}, but the group has come to {bookmark.offset}. "
                    "Delete the topic to learn again from there."
                )
        else:
            offset = bookmark.offset if bookmark else self._inputs.start
        if offset < self._inputs.start:
            lost = {"first_offset": offset, "next_offset": self._inputs.start}
            log.warning("retention deleted input before it was read", extra=facts | lost)
        elif offset > self._inputs.stop:
            log.warning("the input is shorter than it was: reading from its start", extra=facts)
        return offset if self._inputs.start <= offset <= self._inputs.stop else self._inputs.start

    def _check_source(self, checkpoint: Checkpoint, reached: int) -> None:
        kafka = self._context.kafka
        if checkpoint.input != kafka.input:
            raise UserError(
                f"it belongs to a service that reads {checkpoint.input!r}. "
                "Give this one a kafka.state, kafka.control and kafka.group of its own."
            )
        if checkpoint.source not in (kafka.input, self._source.topic):
            old = Place(checkpoint.source, self._source.partition)
            with closing(self._context.cluster.reader()) as reader:
                if self._context.cluster.partitions(old.topic) and any(
                    read_to_end(reader, old, reached)
                ):
                    raise UserError(
                        f"{old.topic!r} holds messages that are not yet cleaned. "
                        "Run with the earlier settings until it is drained."
                    )
