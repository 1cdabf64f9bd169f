"""Read a cleaned file back into a recording."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from streamfilter.base.errors import UserError
from streamfilter.base.verdicts import Verdicts
from streamfilter.base.words import require
from streamfilter.codecs.cells import label
from streamfilter.codecs.gateways.mapping import TagMapping, TagReader
from streamfilter.codecs.quality import CAUSES, FLAGS, STATUSES, render
from streamfilter.config.settings import Settings
from streamfilter.files.added_columns import (
    NOT_CLEANED,
    codes,
    judged_sensors,
    verdict_columns,
    verdict_fields,
)
from streamfilter.files.input_file import InputFile
from streamfilter.files.message_reader import open_messages, read_cleaned
from streamfilter.files.structure import find_structure
from streamfilter.files.table_reader import TableReader
from streamfilter.files.time_order import date_order
from streamfilter.pipeline.tables.columns import Column, joined_stamps, plain
from streamfilter.pipeline.tables.headings import long_mapping
from streamfilter.report.cleaned_messages import CleanedMessages
from streamfilter.report.recording import Recording


def record_file(source: InputFile, settings: Settings, detect: bool, recording: Recording) -> None:
    """With `detect`, the messages' format is recognised as `clean` recognises it."""
    if source.kind == "jsonl":
        settings, batches = open_messages(source, settings, detect)
        messages = CleanedMessages(settings, recording)
        for batch in batches:
            messages.add(read_cleaned(source, batch, settings, lists=True))
        messages.finish()
        if not recording.streams:
            raise UserError(f"{source.name} {NOT_CLEANED}")
    else:
        _record_tables(source, settings, recording)


def _record_tables(source: InputFile, settings: Settings, recording: Recording) -> None:
    reader = TableReader(source, settings)
    names = dict.fromkeys(reader.first.column_names)
    added, sensors = verdict_columns(names), judged_sensors(names)
    if not (sensors and verdict_fields(names)):
        raise UserError(f"{source.name} {NOT_CLEANED}")
    own = [name for name in names if name not in added]
    settings, time = find_structure(reader, settings, own)
    if time:
        settings = replace(settings, file=replace(settings.file, dates=date_order(reader, time[0])))
    if field := settings.input.stream_field:
        require(field, own, setting="input.stream")
    long = long_mapping(own, settings) if len(sensors) == 1 else None
    messages = CleanedMessages(settings, recording)
    for table in filter(len, reader):
        raw, verdicts = _verdicts(table, sensors, verdict_fields(names)[-1])
        clocks = [plain(table[name]) for name in time or (long.time if long else ())]
        stamps = joined_stamps(clocks) if clocks else None
        if long:
            _add_long(table.select(own), stamps, raw, verdicts, long, settings, messages)
            continue
        groups = defaultdict(list)
        for row, name in enumerate(table[field].to_pylist() if field else [""] * len(table)):
            groups[label(name)].append(row)
        for stream, rows in groups.items():
            part = Verdicts._make(each[rows] for each in verdicts)
            recording.add(stream, sensors, stamps and stamps.take(rows), raw[rows], part)
    messages.finish()


def _add_long(
    table: pa.Table,
    stamps: Any,
    raw: Any,
    verdicts: Verdicts,
    mapping: TagMapping,
    settings: Settings,
    messages: CleanedMessages,
) -> None:
    reader = TagReader(mapping._replace(time=mapping.time[:1]), settings)
    qualities, _ = render(verdicts, ["value"], raw.ravel().tolist(), settings)
    for record, stamp, quality in zip(
        table.to_pylist(), stamps.to_pylist(), qualities, strict=True
    ):
        record[mapping.time[0]] = stamp
        for reading in reader.readings(None, record):
            reading.quality, reading.finding = quality, quality["sensors"].get("value")
            messages.add_reading(reader.stream_of(None, record), reading)
    messages.record()


def _verdicts(table: pa.Table, sensors: Sequence[str], field: str) -> tuple[Any, Verdicts]:
    """The readings as they came, and what became of them."""
    names = set(table.column_names)

    def numbers(name: str) -> Any:
        return Column(plain(table[name])).numbers if name in names else np.full(len(table), np.nan)

    out = Verdicts.empty(len(table), len(sensors))
    out.status[:] = codes(table, f"{field}.status", STATUSES)
    out.anomaly[:], out.model[:], out.p_value[:] = False, 0, numbers(f"{field}.p_value")
    out.regime[:] = np.nan_to_num(numbers(f"{field}.regime"), nan=-1)
    raw = np.empty_like(out.value)
    for s, sensor in enumerate(sensors):
        out.flag[:, s] = codes(table, f"{sensor}.flag", ("", *FLAGS[1:]))
        out.cause[:, s] = codes(table, f"{sensor}.cause", ("", *CAUSES[1:]))
        out.value[:, s] = numbers(sensor)
        raw[:, s] = np.where(out.flag[:, s], numbers(f"{sensor}.raw"), out.value[:, s])
        for word in ("low", "high", "estimate"):
            getattr(out, word)[:, s] = numbers(f"{sensor}.{word}")
    return raw, out
