"""Judge long tables. Their rows go through as tag messages do: they wait, and some are added."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from streamfilter.base.arrays import Floats
from streamfilter.base.errors import UserError
from streamfilter.base.words import listed
from streamfilter.codecs.cells import label, number
from streamfilter.codecs.editing import DictCodec
from streamfilter.codecs.gateways.mapping import TagMapping
from streamfilter.codecs.quality import CAUSES, FLAGS, STATUSES, free_name
from streamfilter.pipeline.streams import Streams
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
        self.mapping, self.value = mapping, mapping.value[0]
        self.expect(first.schema)
        self._stamp = free_name("stamp", self.schema.names)  # holds the time columns, joined
        self._field = free_name("quality", self.schema.names)
        timed = mapping._replace(time=(self._stamp,))
        self._joining = TagPipeline(streams, timed, DictCodec(self._field), self._added)
        self._clock = self._joining.reader.clock
        self.in_time_order = self._in_time_order(first[:SAMPLE])
        roles = {
            n: key for key in ("tag", "value", "time", "quality") for n in getattr(mapping, key)
        }
        roles |= dict.fromkeys(mapping.series, "tag") | {streams.settings.input.stream: "stream"}
        streams.headings = {name: roles.get(name, "ignored") for name in self.schema.names}
        if others := [n for n in first.column_names if n not in roles and has_fractions(first[n])]:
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
            part, ready = table[start : start + SLICE], []
            for record, stamp in zip(part.to_pylist(), self._stamps(part), strict=True):
                record[self._stamp] = stamp
                ready += self._joining.add((None, record, record), record)
            yield self._tabulate(ready)
        yield self._tabulate(self._joining.flush() if last else [])

    def times(self, table: pa.Table) -> Floats:
        """NaN where a row has none."""
        parts = (self._stamps(table[at : at + SLICE]) for at in range(0, len(table), SLICE))
        seconds = (self._clock.seconds(stamp) for stamps in parts for stamp in stamps)
        return np.fromiter(seconds, float, len(table))

    def _stamps(self, table: pa.Table) -> list[Any]:
        first, *rest = (table[name].to_pylist() for name in self.mapping.time)
        stamps = (
            [" ".join(map(label, pair)) for pair in zip(first, *rest, strict=True)]
            if rest
            else first
        )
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
        return tags_last | {name: rows[name] for name in self.mapping.time} | {self.value: None}

    def _tabulate(self, messages: list[Message]) -> Piece:
        cleaned = [record[self.value] for _, record, _ in messages]
        qualities = [record[self._field] for _, record, _ in messages]
        flagged = [(row, e) for row, q in enumerate(qualities) for e in q["sensors"].values()]
        findings = Findings(
            np.array([row for row, _ in flagged], np.int64),
            np.array([FLAGS.index(entry["flag"]) for _, entry in flagged], np.uint8),
            np.array([CAUSES.index(entry["cause"]) for _, entry in flagged], np.uint8),
            np.array([number(cleaned[row]) for row, _ in flagged], float),
            np.array([entry["low"] for _, entry in flagged], float),
            np.array([entry["high"] for _, entry in flagged], float),
        )
        judged = TableVerdicts(
            np.array([STATUSES.index(quality["status"]) for quality in qualities], np.uint8),
            np.array([quality["anomaly"] for quality in qualities], bool),
            np.array([quality["p_value"] for quality in qualities], float),
            np.array([-1 if q["regime"] is None else q["regime"] for q in qualities], np.int64),
            np.array([quality["model"] for quality in qualities], np.int64),
            {self.value: findings},
        )
        return pa.Table.from_pylist([ticket for _, _, ticket in messages], self.schema), judged
