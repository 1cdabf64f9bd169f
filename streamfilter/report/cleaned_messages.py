"""Read cleaned messages back into a recording."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from streamfilter.codecs.cells import number, numbers
from streamfilter.codecs.editing import DictCodec, dig
from streamfilter.codecs.gateways.mapping import Reading, TagReader, mapping_of
from streamfilter.codecs.gateways.writer import summary
from streamfilter.codecs.quality import Quality, parse, quality_in
from streamfilter.codecs.stamps import joined
from streamfilter.config.settings import Settings
from streamfilter.config.settings.input import seconds
from streamfilter.pipeline.fields import Fields
from streamfilter.pipeline.records import RecordPipeline, flatten
from streamfilter.pipeline.streams import Streams
from streamfilter.pipeline.tags.assembler import Assembler, layers
from streamfilter.report.recording import Recording

Row = tuple[dict[str, Any], Any, Quality]  # cells, a stamp and their quality


class CleanedMessages:
    """Takes the output of the service or of `clean`, under the settings that it was made with."""

    def __init__(self, settings: Settings, recording: Recording) -> None:
        self._settings, self._recording = settings, recording
        mapping = None if settings.output.shape == "rows" else mapping_of(settings)
        self._tags = mapping and TagReader(mapping, settings)
        self._stream_of = RecordPipeline(Streams(settings), DictCodec("")).stream_of
        self._fields: dict[str, Fields] = defaultdict(lambda: Fields(settings))
        period, wait = seconds(settings.input.period), seconds(settings.input.wait)
        self._assemblers: dict[str, Assembler] = defaultdict(lambda: Assembler(period, wait, False))
        self._resting: dict[str, dict[str, Any]] = defaultdict(dict)
        self._rows: dict[str, list[Row]] = defaultdict(list)
        recording.expect(settings)

    def add(self, messages: Iterable[tuple[bytes | None, Any]]) -> None:
        """Keys and decoded contents, in order. Those without a quality are left out."""
        field = self._settings.output.field
        for key, content in messages:
            quality = quality_in(content, field)
            if self._tags:
                stream = self._tags.stream_of(key, content)
                for reading in self._tags.readings(key, content):
                    own = quality_in(dig(content, reading.entry), field) if reading.entry else None
                    found = (own or quality or {}).get("sensors", {})
                    reading.quality = own or quality
                    if own or not reading.entry:
                        reading.finding = found.get(reading.tag) or found.get(reading.place[-1])
                    self.add_reading(stream, reading)
            elif quality:
                cells = flatten({k: cell for k, cell in content.items() if cell is not quality})
                self._add_row(self._stream_of(key, content), cells, None, quality)
        self.record()

    def add_reading(self, stream: str, reading: Reading) -> None:
        """A tag's reading, with its quality and finding. One that had no row is left out."""
        if not reading.quality or reading.time is None:
            return
        assembler = self._assemblers[stream]
        if assembler.add(reading, reading.time) and assembler.advance():
            for readings in assembler.due():
                self._close(stream, readings)
            list(assembler.strays())
        elif assembler.set_back:
            self._close_all(stream)
            assembler.restart()

    def finish(self) -> None:
        for stream in self._assemblers:
            self._close_all(stream)
        self.record()

    def record(self) -> None:
        """Move the rows so far into the recording."""
        rows, self._rows = self._rows, defaultdict(list)
        for stream, own in rows.items():
            records, stamps, qualities = zip(*own, strict=True)
            fields = self._fields[stream]
            columns = {name: column for column, name in enumerate(fields.sensors)}
            cells = [cell for record in records for cell in map(record.get, columns)]
            verdicts = parse(qualities, columns, len(columns))
            verdicts.value[:] = raw = numbers(cells, verdicts.value.shape)[0]
            for row in np.flatnonzero(verdicts.flag.any(axis=1)).tolist():
                for name, found in qualities[row]["sensors"].items():
                    raw[row, columns[name]] = number(found.get("raw"))
            if stamps[0] is None:
                stamps = joined([[record.get(n) for record in records] for n in fields.stamps])
            self._recording.add(stream, list(columns), stamps, raw, verdicts)

    def _close_all(self, stream: str) -> None:
        while self._assemblers[stream].instants:
            self._close(stream, self._assemblers[stream].cut())

    def _close(self, stream: str, readings: list[Reading]) -> None:
        first = next(layers(readings))
        cells = {tag: reading.cell for tag, reading in first.items()}
        if self._recording.on_change:
            cells = self._resting[stream] = self._resting[stream] | cells
        self._add_row(stream, cells, readings[0].time, summary(first.values()))

    def _add_row(self, stream: str, cells: dict[str, Any], stamp: Any, quality: Quality) -> None:
        fields = self._fields[stream]
        if not fields.knows(cells):
            fields.learn(cells.items(), ())
        if not quality["sensors"].keys() <= fields.sensors.keys():
            fields.sensors |= dict.fromkeys(quality["sensors"])
        self._rows[stream].append((cells, stamp, quality))
