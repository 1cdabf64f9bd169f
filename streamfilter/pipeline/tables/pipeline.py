"""Tables in, tables out."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from streamfilter.base.errors import UserError
from streamfilter.codecs.gateways.mapping import mapping_of
from streamfilter.config.settings import Settings
from streamfilter.pipeline.streams import Observer, StoredModel, Streams
from streamfilter.pipeline.tables.columns import Column, plain
from streamfilter.pipeline.tables.findings import TableVerdicts
from streamfilter.pipeline.tables.headings import has_fractions, long_mapping
from streamfilter.pipeline.tables.long import Long, Piece
from streamfilter.pipeline.tables.verdict_columns import ArrowColumns, prefix
from streamfilter.pipeline.tables.wide import Wide

if TYPE_CHECKING:
    import pandas as pd


class TablePipeline:
    """State carries on from table to table, so the size of the chunks changes no value."""

    def __init__(
        self, settings: Settings, model: StoredModel | None = None, observer: Observer | None = None
    ) -> None:
        self.settings = settings
        self.streams = Streams(settings, model, observer)
        self.field = settings.output.field  # the prefix of each row's verdict
        self.layout = ArrowColumns  # a writer may choose its own
        self._wide = Wide(self.streams)
        self.long: Long | None = None
        self._started = False
        self._unsorted: list[pa.Table] = []  # a long table that is not in time order waits whole
        # Wide tables with held rows: the place after their last row, their columns and verdicts.
        self._waiting: deque[tuple[int, dict[str, Any], Callable[[], TableVerdicts]]] = deque()

    @property
    def annotated(self) -> list[str]:
        """The columns that gain `.flag` and the rest."""
        return [self.long.value] if self.long else self._wide.annotated

    def fix_columns(
        self,
        first: pa.Table,
        late: Collection[str] = (),
        sensors: Collection[str] = (),
        time: tuple[str, ...] = (),
    ) -> None:
        """Give all output one schema, with what a look ahead has shown.

        `late` columns start as text, and turn numeric. `sensors` are such from the first row on,
        whatever it holds. `time` names the columns that together hold the time.
        """
        self._wide.sensors, self._wide.split_time = sensors, time if len(time) > 1 else ()
        self._start(first.column_names, lambda: first)
        if not self.long:
            late = {*late, *sensors}
            self._wide.fix({name: Column(cells) for name, cells in _arrays(first).items()}, late)

    def process(self, table: pa.Table) -> list[pa.Table]:
        """The cleaned tables that are ready, in order."""
        self._start(table.column_names, lambda: table)
        if self.long:
            if not self.long.in_time_order:
                self._unsorted.append(table)
                table = table[:0]
            return [self._joined(self.long.judge(table))]
        arrays = _arrays(table)
        judged = self._wide.judge({n: Column(cells) for n, cells in arrays.items()}, len(table))
        self._waiting.append((self.streams.clock, arrays, judged))
        return self._ready()

    def _ready(self) -> list[pa.Table]:
        held, ready = self.streams.release(self.streams.clock), []
        while self._waiting and self._waiting[0][0] <= held:
            _, arrays, verdicts = self._waiting.popleft()
            judged = verdicts()
            ready.append(pa.table(self._laid_out(self.layout(len(judged.status)), judged, arrays)))
        return ready

    def flush(self) -> list[pa.Table]:
        """All the rows that still wait."""
        if not self.long:
            self.streams.flush()
            return self._ready()
        tables, self._unsorted = self._unsorted, []
        rest = pa.concat_tables(tables or [self.long.schema.empty_table()])
        if len(rest):
            self.streams.note("order", "The rows were not in time order, and now are.")
            rest = rest.combine_chunks().take(np.argsort(self.long.times(rest), kind="stable"))
        return [self._joined(self.long.judge(rest, last=True))]

    def process_frame(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        """A wide frame keeps its index. No row is left waiting."""
        from streamfilter.pipeline.tables import frames

        names = [str(name) for name in frame.columns]
        levels = [str(name) for name in frame.index.names if name and str(name) not in names]
        self._start(levels + names, lambda: frames.as_arrow(frame))
        if self.long:
            table = frames.as_arrow(frame)
            self.long.expect(table.schema)  # each frame has types of its own
            return pa.concat_tables(self.process(table) + self.flush()).to_pandas()
        series = dict(zip(names, (cells for _, cells in frame.items()), strict=True))
        columns = {name: frames.column_of(cells) for name, cells in series.items()}
        judged = self._wide.judge(columns, len(frame), frames.times_of(frame.index))
        self.streams.flush()
        return frames.like(frame, self._laid_out(frames.FrameColumns(len(frame)), judged(), series))

    def _start(self, names: Sequence[str], as_table: Callable[[], pa.Table]) -> None:
        """The first table shows whether they are long or wide."""
        if len(set(names)) < len(names):
            twice = Counter(names).most_common(1)[0][0]
            raise UserError(f"two columns are named {twice!r}. Rename one.")
        self.field = prefix(self.settings.output.field, names)
        if not self._started and (mapping := long_mapping(names, self.settings)):
            first = as_table()
            if mapping_of(self.settings) or not has_fractions(first[mapping.tag[0]]):
                time = self._wide.split_time or mapping.time
                self.long = Long(self.streams, mapping._replace(time=time), first)
        self._started |= bool(names)

    def _joined(self, pieces: Iterable[Piece]) -> pa.Table:
        laid_out = (
            self._laid_out(ArrowColumns(len(t)), judged, _arrays(t)) for t, judged in pieces
        )
        return pa.concat_tables(map(pa.table, laid_out))

    def _laid_out(
        self, layout: ArrowColumns, judged: TableVerdicts, table: dict[str, Any]
    ) -> dict[str, Any]:
        return layout.columns(judged, table, self.field, self.settings)


def _arrays(table: pa.Table) -> dict[str, pa.Array]:
    return dict(zip(table.column_names, map(plain, table.columns), strict=True))
