"""Read the flags of a cleaned table, wide or long."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from streamfilter.analysis.health.flags import STAMPS, Flags
from streamfilter.base.errors import UserError
from streamfilter.base.words import require
from streamfilter.codecs.cells import label
from streamfilter.codecs.quality import CAUSES, FLAGS
from streamfilter.config.settings import Settings
from streamfilter.files.added_columns import NOT_CLEANED, codes, judged_sensors, verdict_columns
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
        np.column_stack([codes(table, f"{sensor}.{word}", words) for sensor in sensors])
        for word, words in (("flag", ("", *FLAGS[1:])), ("cause", ("", *CAUSES[1:])))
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
