"""Judge long tables. Their rows go through as tag messages do: they wait, and some are added."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from streamfilter.base.arrays import Floats
from streamfilter.base.errors import UserError
from streamfilter.base.words import listed
from streamfilter.codecs.cells import number
from streamfilter.codecs.editing import DictCodec
from streamfilter.codecs.gateways.mapping import TagMapping
from streamfilter.codecs.quality import OF_A_ROW, free_name, is_changed, parse
from streamfilter.pipeline.fields import kind_by_name
from streamfilter.pipeline.streams import Streams
from streamfilter.pipeline.tables.columns import joined_stamps, plain
from streamfilter.pipeline.tables.findings import Findings, TableVerdicts
from streamfilter.pipeline.tables.headings import has_fractions
from streamfilter.pipeline.tags.pipeline import Message, TagPipeline

Record = dict[str, Any]
Piece = tuple[pa.Table, TableVerdicts]  # rows as they came in, and their verdicts

SLICE = 4096  # rows that are Python objects at one time
SAMPLE, LONG_RUN = 1000, 20  # a first tag with this many rows to itself shows a table sorted by tag


class Long:
    def __init__(self, streams: Streams, mapping: TagMapping, first: pa.Table) -> None:
        if streams.settings.output.shape == "rows":
            raise UserError("output.shape: a long table keeps its shape. Whole rows need JSON.")
        if streams.settings.output.fill and len(mapping.time) > 1:
            raise UserError("output.fill: a long table needs its time in one column. Join them.")
        self.settings, self.mapping, self.value = streams.settings, mapping, mapping.value[0]
        self.expect(first.schema)
        self._stamp = free_name("stamp", self.schema.names)  # holds the time columns, joined
        self._field = free_name("quality", self.schema.names)
        timed = mapping._replace(time=(self._stamp,))
        self._tags = TagPipeline(streams, timed, DictCodec(self._field), self._added, live=False)
        self._clock = self._tags.reader.clock
        self.in_time_order = self._in_time_order(first[:SAMPLE])
        roles = {
            n: key for key in ("tag", "value", "time", "quality") for n in getattr(mapping, key)
        }
        roles |= dict.fromkeys(mapping.series, "tag") | {streams.settings.input.stream: "stream"}
        streams.headings = {name: roles.get(name, "ignored") for name in self.schema.names}
        spare = (
            n for n in first.column_names if not (n in roles or kind_by_name(n, streams.settings))
        )
        if others := [name for name in spare if has_fractions(first[name])]:
            streams.note(
                "long",
                f"This is read as a long table, with its readings in {self.value!r} alone. If the "
                f"numbers in {listed([*map(repr, others)], 3)} are readings too, give "
                f"{mapping.tag[0]!r} as --stream (input.stream).",
            )

    def expect(self, schema: pa.Schema) -> None:
        """Take the columns of the next tables. No row may be waiting."""
        for name in (*self.mapping.tag, *self.mapping.time, self.value):
            if name not in schema.names:
                raise UserError(f"the first table was a long one, and this lacks its {name!r}.")
        self.schema = schema.remove_metadata()

    def judge(self, table: pa.Table, last: bool = False) -> Iterator[Piece]:
        """At least one piece. With `last`, no row is left waiting."""
        for start in range(0, len(table), SLICE):
            part = table[start : start + SLICE]
            records = part.to_pylist()
            for record, stamp in zip(records, self._stamps(part), strict=True):
                record[self._stamp] = stamp
            yield self._tabulate(self._tags.process(((None, r, r) for r in records), records))
        yield self._tabulate(self._tags.flush() if last else [])

    def times(self, table: pa.Table) -> Floats:
        """NaN where a row has none."""
        parts = (self._stamps(table[at : at + SLICE]) for at in range(0, len(table), SLICE))
        return np.concatenate([np.empty(0), *map(self._clock.times, parts)])

    def _stamps(self, table: pa.Table) -> list[Any]:
        stamps = joined_stamps([plain(table[name]) for name in self.mapping.time]).to_pylist()
        self._clock.settle_dates(stamps)
        return stamps

    def _in_time_order(self, first: pa.Table) -> bool:
        """False for a table that is sorted by tag, or has its newest rows first."""
        times = self.times(first)
        steps = np.sign(np.diff(times[~np.isnan(times)]))
        tags = first.select([*self.mapping.tag, *set(self.mapping.series) & {*self.schema.names}])
        one_tag = (
            len(tags) >= LONG_RUN and len({str(tag) for tag in tags[:LONG_RUN].to_pylist()}) == 1
        )
        return not one_tag and (steps < 0).sum() <= 4 * (steps > 0).sum() + 1

    def _added(self, tags_last: Record, rows: Record) -> Record:
        """An added row is its tag's last one, at the time of the row that lacked it."""
        blanks = dict.fromkeys((self.value, *self.mapping.quality))
        return tags_last | {name: rows[name] for name in self.mapping.time} | blanks

    def _tabulate(self, messages: list[Message]) -> Piece:
        qualities = [record[self._field] for _, record, _ in messages]
        verdicts = parse(qualities, defaultdict(int), 1)
        rows = np.flatnonzero(verdicts.flag)
        verdicts.value[rows, 0] = [number(messages[row][1][self.value]) for row in rows.tolist()]
        of_rows = (getattr(verdicts, word) for word in OF_A_ROW)
        tags = {row: next(iter(qualities[row]["sensors"])) for row in rows.tolist()}
        changed = [is_changed(verdicts.flag.item(r), tag, self.settings) for r, tag in tags.items()]
        found = Findings.of(verdicts, rows, rows, np.array(changed, bool))
        judged = TableVerdicts._make((*of_rows, {self.value: found}))
        for _, record, ticket in messages if len(self.mapping.time) == 1 else ():
            ticket[self.mapping.time[0]] = record[self._stamp]  # a filled row has its own
        return pa.Table.from_pylist([ticket for _, _, ticket in messages], self.schema), judged
