"""From the stored state back to a running pipeline."""

import time
from collections.abc import Iterator, Mapping

import msgspec

from streamfilter.base.errors import UserError
from streamfilter.codecs.registry.framing import with_id_in_front
from streamfilter.config.settings import Settings
from streamfilter.config.settings.registry import RegistrySettings
from streamfilter.config.settings.service import MetricsSettings
from streamfilter.pipeline.messages import Cleaned, MessagePipeline
from streamfilter.service.interfaces import Headers, Position
from streamfilter.service.state_log import CHECKPOINT, Entry, StateLog

Ticket = tuple[int | None, Headers | None, int]  # an output's stamp, headers and partition
REPLAY = 20_000  # messages in one call of the pipeline


def cleaning_settings(settings: Settings) -> bytes:
    """The settings that shape the output. They hold no secret."""
    plain = msgspec.structs.replace(
        settings, kafka=None, mqtt=None, metrics=MetricsSettings(), model=None
    )
    registry = settings.schema_registry and RegistrySettings(settings.schema_registry.url)
    return msgspec.msgpack.encode(msgspec.structs.replace(plain, schema_registry=registry))


def new_pipeline(settings: Settings, model: Mapping[str, bytes] | None) -> MessagePipeline:
    """An added message has the stamp of its row, and otherwise follows its tag's last message."""
    return MessagePipeline(settings, model, added_ticket=lambda last, row: (row[0], *last[1:]))


def process(pipeline: MessagePipeline, entry: Entry) -> tuple[Cleaned, list[Ticket]]:
    """Take one step, live or in a replay. Also gives each message's ticket."""
    if entry.flushed:
        return pipeline.flush(), []
    messages = entry.messages
    if pipeline.settings.schema_registry:
        messages = list(map(with_id_in_front, messages))
    tickets = [(m[2], m[3], at) for m, at in zip(messages, entry.partitions, strict=True)]
    return pipeline.process([m[0] for m in messages], [m[1] for m in messages], tickets), tickets


def recover(
    log: StateLog,
    stored: Mapping[bytes, bytes],
    settings: Settings,
    model: Mapping[str, bytes] | None,
) -> tuple[MessagePipeline, Position | None]:
    """Open the checkpoint, and replay the journal in silence, under the settings that it had."""
    if CHECKPOINT not in stored:
        return new_pipeline(settings, model), None
    checkpoint, snapshots = log.open_checkpoint(stored)
    entries = list(log.open_journal(stored))
    try:
        earlier = msgspec.msgpack.decode(checkpoint.settings, type=Settings)
    except msgspec.MsgspecError as error:
        raise UserError(f"it has settings that this release lacks ({error})") from None
    if cleaning_settings(earlier) != cleaning_settings(settings):
        registry = earlier.schema_registry and (settings.schema_registry or earlier.schema_registry)
        settings = msgspec.structs.replace(earlier, kafka=settings.kafka, schema_registry=registry)
    pipeline = new_pipeline(settings, model)
    pipeline.restore(snapshots)
    started = time.monotonic()
    for entry in _joined(entries):
        process(pipeline, entry)
    log.work = time.monotonic() - started
    offsets = checkpoint.position.offsets | (entries[-1].offsets if entries else {})
    return pipeline, Position(checkpoint.position.names, offsets)


def reconfigure(
    old: MessagePipeline, settings: Settings, model: Mapping[str, bytes] | None
) -> tuple[MessagePipeline, Cleaned]:
    """The pipeline under new settings, and the half-built rows that those cannot finish."""
    same_rows = (old.settings.input, old.settings.output) == (settings.input, settings.output)
    same_rows &= bool(old.settings.schema_registry) == bool(settings.schema_registry)
    released = Cleaned([], [], [], []) if same_rows else old.flush()
    pipeline = new_pipeline(settings, model)
    pipeline.restore({name: part for name, part in old.snapshot() if part is not None})
    return pipeline, released


def _joined(entries: list[Entry]) -> Iterator[Entry]:
    """Large batches are faster, and give the same result."""
    joined = Entry([], [])
    for entry in entries:
        joined.messages += entry.messages
        joined.partitions += entry.partitions
        if entry.flushed or len(joined.messages) >= REPLAY or entry is entries[-1]:
            yield joined
            joined = Entry([], [])
        if entry.flushed:
            yield entry
