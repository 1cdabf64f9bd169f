"""Read the flags of a cleaned table, wide or long."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamfilter.analysis.added_columns import judged_sensors, verdict_columns
from streamfilter.analysis.health.flags import NOT_CLEANED, STAMPS, Flags
from streamfilter.base.arrays import Codes
from streamfilter.base.errors import UserError
from streamfilter.base.words import require
from streamfilter.codecs.cells import label
from streamfilter.codecs.quality import CAUSES, FLAGS
from streamfilter.config.settings import Settings
from streamfilter.pipeline.tables.columns import joined_stamps, plain
from streamfilter.pipeline.tables.headings import long_mapping


def table_flags(
    table: pa.Table, file: str, settings: Settings, time: Sequence[str]
) -> Iterator[Flags]:
    sensors = judged_sensors(dict.fromkeys(table.column_names))
    if not sensors:
        raise UserError(f"{file} {NOT_CLEANED}")
    added = verdict_columns(set(table.column_names))
    own = dict.fromkeys(name for name in table.column_names if name not in added)
    if field := settings.input.stream_field:
        require(field, own)
    long = long_mapping(own, settings) if len(sensors) == 1 else None
    naming = [*long.series, *long.tag] if long else []
    flag, cause = (
        np.column_stack([_codes(table, f"{sensor}.{word}", words) for sensor in sensors])
        for word, words in (("flag", FLAGS), ("cause", CAUSES))
    )
    filled = flag > 0
    for s, sensor in enumerate(sensors):
        filled[:, s] |= table[sensor].is_valid().to_numpy() if sensor in own else True
    times = joined_stamps([plain(table[name]) for name in time]) if time else None
    groups = defaultdict(list)
    keys = zip(_labels(table, [field] if field else []), _labels(table, naming), strict=True)
    for row, key in enumerate(keys):
        groups[key].append(row)
    for (stream, tag), members in groups.items():
        rows = np.array(members)
        stamps = [] if times is None else [[t] for t in times.take(rows[:STAMPS]).to_pylist()]
        if long:
            yield Flags(stream, tag, [tag], flag[rows], cause[rows], stamps)
        else:
            blank = [sensors[s] for s in np.flatnonzero(~filled[rows].any(axis=0)).tolist()]
            yield Flags(stream, None, sensors, flag[rows], cause[rows], stamps, blank)


def _labels(table: pa.Table, names: Sequence[str]) -> list[str]:
    columns = [map(label, table[name].to_pylist()) for name in names]
    return [*map(".".join, zip(*columns, strict=True))] or [""] * len(table)


def _codes(table: pa.Table, name: str, words: tuple[str, ...]) -> Codes:
    cells = pc.fill_null(table[name].cast(pa.string()), "")
    codes = pc.index_in(cells, pa.array(["", *words[1:]]))
    if codes.null_count:
        stray = cells.filter(codes.is_null())[0].as_py()
        raise UserError(f"column {name!r} holds {stray!r:.60}, which cleaning never writes.")
    return codes.to_numpy().astype(np.uint8)
