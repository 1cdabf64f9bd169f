"""From the messages in the state topic back to a running pipeline."""

import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec

from streamfilter.base.errors import UserError
from streamfilter.config.settings import Settings
from streamfilter.config.settings.service import MetricsSettings
from streamfilter.pipeline.messages import Cleaned, MessagePipeline
from streamfilter.service.kafka.client import Consumer, Headers, TopicPartition, read_to_end
from streamfilter.service.state_log import CHECKPOINT, Checkpoint, Entry, StateLog, is_whole

Ticket = tuple[int | None, Headers | None, int]  # an output's stamp, headers and partition
FIRST_READ = 128  # offsets of the state topic
REPLAY = 20_000  # messages in one call of the pipeline


class Recovered(NamedTuple):
    pipeline: MessagePipeline
    settings: Settings  # those that the pipeline has: the checkpoint's, where they differ
    checkpoint: Checkpoint | None
    offset: int


def read_state(consumer: Consumer, tp: TopicPartition) -> dict[bytes, bytes]:
    """The last value of each key that counts.

    It reads back from the end, so that the time does not depend on when compaction last ran.
    """
    span, step = consumer.offset_range(tp), FIRST_READ
    latest: dict[bytes, bytes | None] = {}
    start, stop = span.stop - step, None
    while True:
        latest = {m[0] or b"": m[1] for m in read_to_end(consumer, tp, start, stop)} | latest
        stored = {key: value for key, value in latest.items() if value is not None}
        if start <= span.start or is_whole(stored):
            return stored
        start, stop, step = start - step, start, 2 * step


def cleaning_settings(settings: Settings) -> bytes:
    """The settings that shape the output. They hold no secret."""
    plain = msgspec.structs.replace(settings, kafka=None, metrics=MetricsSettings(), model=None)
    return msgspec.msgpack.encode(plain)


def new_pipeline(settings: Settings, model: Mapping[str, bytes] | None) -> MessagePipeline:
    """An added message has the stamp of its row, and otherwise follows its tag's last message."""
    return MessagePipeline(settings, model, added_ticket=lambda last, row: (row[0], *last[1:]))


def process(pipeline: MessagePipeline, entry: Entry) -> tuple[Cleaned, list[Ticket]]:
    """Take one step, live or in a replay. Also gives each message's ticket."""
    if entry.flushed:
        return pipeline.flush(), []
    messages = entry.messages
    tickets = [(m[2], m[3], at) for m, at in zip(messages, entry.partitions, strict=True)]
    return pipeline.process([m[0] for m in messages], [m[1] for m in messages], tickets), tickets


def recover(
    log: StateLog,
    stored: Mapping[bytes, bytes],
    settings: Settings,
    model: Mapping[str, bytes] | None,
) -> Recovered:
    """Open the checkpoint, and replay the journal in silence, as it first ran."""
    if CHECKPOINT not in stored:
        return Recovered(new_pipeline(settings, model), settings, None, 0)
    checkpoint, snapshots = log.open_checkpoint(stored)
    entries = list(log.open_journal(stored))
    try:
        earlier = msgspec.msgpack.decode(checkpoint.settings, type=Settings)
    except msgspec.MsgspecError as error:
        raise UserError(f"it has settings that this release lacks ({error})") from None
    if cleaning_settings(earlier) != cleaning_settings(settings):
        settings = earlier
    pipeline = new_pipeline(settings, model)
    pipeline.restore(snapshots)
    started = time.monotonic()
    for entry in _joined(entries):
        process(pipeline, entry)
    log.work = time.monotonic() - started
    offset = entries[-1].offset if entries else checkpoint.offset
    return Recovered(pipeline, settings, checkpoint, offset)


def _joined(entries: list[Entry]) -> Iterator[Entry]:
    """Large batches are faster, and give the same result."""
    joined = Entry(0, [], [])
    for entry in entries:
        joined.messages += entry.messages
        joined.partitions += entry.partitions
        if entry.flushed or len(joined.messages) >= REPLAY or entry is entries[-1]:
            yield joined
            joined = Entry(0, [], [])
        if entry.flushed:
            yield entry
