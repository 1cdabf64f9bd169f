"""Read the flags of cleaned messages, whether they hold rows or tags."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamfilter.analysis.health.flags import STAMPS, Flags
from streamfilter.base.errors import UserError
from streamfilter.codecs.cells import label, number
from streamfilter.codecs.editing import dig
from streamfilter.codecs.gateways.mapping import TagReader, find, mapping_of
from streamfilter.codecs.quality import parse, quality_in
from streamfilter.config.settings import Settings
from streamfilter.config.settings.input import ONE_STREAM
from streamfilter.files.added_columns import NOT_CLEANED
from streamfilter.files.input_file import InputFile
from streamfilter.files.message_reader import open_messages, read_cleaned
from streamfilter.pipeline.fields import kind_by_name
from streamfilter.pipeline.records import flatten

Found = dict[str, Any]  # a record's `quality.sensors`


class MessageFlags:
    """A record lists only its flagged sensors. The others are its fields that hold numbers."""

    def __init__(self, source: InputFile, settings: Settings, detect: bool) -> None:
        """With `detect`, the messages' format is recognised as `clean` recognises it."""
        self.source = source
        self.settings, self.batches = open_messages(source, settings, detect)
        mapping = mapping_of(self.settings)
        self.reader = TagReader(mapping, settings) if mapping else None
        self.sensors: defaultdict[tuple[str, str | None], dict[str, int]] = defaultdict(dict)
        self.stream = settings.input.stream_field
        self.keyed = settings.input.stream != ONE_STREAM
        self.cleaned = False

    def __iter__(self) -> Iterator[Flags]:
        for batch in self.batches:
            groups = defaultdict(list)
            for key, content in read_cleaned(self.source, batch, self.settings, bool(self.reader)):
                for group, entry in self._entries(key, content):
                    groups[group].append(entry)
            yield from (self._flags(stream, tag, rows) for (stream, tag), rows in groups.items())
        if not self.cleaned:
            raise UserError(f"{self.source.name} {NOT_CLEANED}")
        if self.stream and not any(stream for stream, _ in self.sensors):
            raise UserError(f"no record has the field {self.stream!r}, to name its stream.")

    def _entries(self, key: bytes | None, content: Any) -> Iterator[tuple[Any, tuple[Any, Found]]]:
        """By stream and tag: the record or the tag's stamp, and what was found in it."""
        if not self.reader:
            name = find(content, (self.stream,))[1] if self.stream else key if self.keyed else None
            found = self._findings(content)
            _refuse_tags(content, found)
            yield (label(name), None), (content, found)
            return
        stream, whole = self.reader.stream_of(key, content), self._findings(content)
        for reading in self.reader.readings(key, content):
            found = self._findings(dig(content, reading.entry)) if reading.entry else whole
            # A long table that was written as messages names its value column, not the tag.
            own = found.get(reading.tag) or found.get(".".join(reading.place))
            yield (stream, reading.tag), (reading.stamp, {reading.tag: own} if own else {})

    def _findings(self, node: Any) -> Found:
        quality = quality_in(node, self.settings.output.field)
        self.cleaned |= quality is not None
        return quality["sensors"] if quality else {}

    def _flags(self, stream: str, tag: str | None, entries: list[tuple[Any, Found]]) -> Flags:
        first = [subject for subject, _ in entries[:STAMPS]]
        if tag is None:
            cells = flatten(first[0]) | flatten(entries[-1][0])
            kinds = {name: kind_by_name(name, self.settings) for name in cells}
            names = [n for n in cells if not kinds[n] and not np.isnan(number(cells[n]))]
            times = [name for name in cells if kinds[name] == "time"]
            stamps = [[find(record, (name,))[1] for name in times] for record in first]
        else:
            names, stamps = [tag], [[stamp] for stamp in first]
        column = self.sensors[stream, tag]
        for name in (*names, *(name for _, found in entries for name in found)):
            column.setdefault(name, len(column))
        verdicts = parse([{"sensors": found} for _, found in entries], column, len(column))
        return Flags(stream, tag, list(column), verdicts.flag, verdicts.cause, stamps)


def _refuse_tags(record: dict[str, Any], found: Found) -> None:
    """A row holds each sensor that it had a reading of. A tag's message does not."""
    for name in found.keys() - record.keys():
        if dig(found, (name, "flag")) in ("suspect", "replaced") and name not in flatten(record):
            raise UserError(
                f"{name!r} is flagged in a record that has no such field. If the messages hold "
                "tags, give the --format or -c that they were cleaned with."
            )
