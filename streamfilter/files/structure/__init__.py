"""What a table's cells show of its shape, whatever its columns are called."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from streamfilter.base.arrays import Floats
from streamfilter.base.errors import UserError
from streamfilter.base.words import listed
from streamfilter.codecs.gateways.mapping import mapping_of
from streamfilter.config.settings import Settings
from streamfilter.config.settings.input import ONE_STREAM, InputSettings
from streamfilter.files.structure.calendar import calendar_columns, counted_time
from streamfilter.files.structure.keys import find_series
from streamfilter.files.structure.sample import samples
from streamfilter.files.table_reader import TableReader
from streamfilter.pipeline.fields import kind_by_name, stamp_fields
from streamfilter.pipeline.tables.columns import Column, joined_stamps, plain
from streamfilter.pipeline.tables.headings import has_fractions, long_mapping

MARKERS = "$*$"  # rows such as `$RT_OFF$`, which archives put among their tags


class Structure(NamedTuple):
    settings: Settings  # with the time, and the tags or streams, that the table shows
    time: tuple[str, ...]  # the columns that together hold the time


def find_structure(reader: TableReader, settings: Settings, names: list[str]) -> Structure:
    """Looks at the columns `names`. What the settings name is left as it is."""
    given = settings.input
    try:
        if given.format not in ("json", "tags") or given.items or given.fields:
            long_mapping(names, settings)
    except UserError:
        # These settings describe a topic's nested messages, and this is a table of its history.
        given = InputSettings(stream=given.stream, sensors=given.sensors, ignore=given.ignore)
        settings = replace(settings, input=given)
    settings, time = _with_time(reader, settings, names)
    unsettled = given.stream != ONE_STREAM and given.stream_field in (None, *names)
    if not (len(reader.first) and unsettled) or mapping_of(settings):
        return Structure(settings, time)
    if time:
        by_name = long_mapping(names, settings)
        if not by_name or has_fractions(reader.first[by_name.tag[0]]):
            settings = _with_series(reader, settings, names, time)
    elif counted := counted_time(_numbers(reader.first, names)):
        timed = _changed(
            settings, time=counted
        )  # a meter's total looks the same, but has no series
        if (found := _with_series(reader, timed, names, (counted,))) is not timed:
            return Structure(found, (counted,))
    return Structure(settings, time)


def _numbers(table: pa.Table, names: list[str]) -> dict[str, Floats]:
    return {name: Column(plain(table[name])).numbers for name in names if len(table)}


def _changed(settings: Settings, **changes: Any) -> Settings:
    return replace(settings, input=replace(settings.input, **changes))


def _with_time(reader: TableReader, settings: Settings, names: list[str]) -> Structure:
    """Stamps that are written out come before a number that is only named like a time."""
    first, given = reader.first, settings.input
    named = stamp_fields([n for n in names if kind_by_name(n, settings) == "time"], settings)
    named = tuple(name for name in named if name in names)
    calendar = calendar_columns(_numbers(first, names))
    stamps = [name for name in reader.stamps if name in names]
    found = _written_time(first, stamps) or tuple(calendar)
    coarser = named and found and _distinct(first, found) * 2 < _distinct(first, named)
    written = {*named} <= {*stamps} and len(named) >= len(found)
    if given.time or coarser or written or not found:
        return Structure(_changed(settings, ignore=(*given.ignore, *calendar)), named)
    if len(found) > 1:
        reader.source.notes["time"] = f"The time is read from {listed(found, 6)}."
    ignore = (*given.ignore, *calendar, *found[1:])
    return Structure(_changed(settings, time=found[0], ignore=ignore), found)


def _written_time(table: pa.Table, stamps: list[str]) -> tuple[str, ...]:
    """A date and a time of day, or else the first column of stamps."""
    cells = {name: "".join(map(str, table[name].drop_null()[:1])).strip() for name in stamps}
    dates = [name for name in stamps if ":" not in cells[name].removesuffix("T00:00:00")]
    clocks = [name for name in stamps if ":" in cells[name][:3]]
    return (dates[0], clocks[0]) if dates and clocks else tuple(stamps[:1])


def _distinct(table: pa.Table, names: tuple[str, ...]) -> int:
    return len(joined_stamps([plain(table[name]) for name in names]).unique())


def _with_series(
    reader: TableReader, settings: Settings, names: list[str], time: tuple[str, ...]
) -> Settings:
    """Series with one column of readings are a long table's tags. With more, they are streams."""
    for sample in samples(reader, settings, names, time):
        if series := find_series(sample.times, sample.labels, sample.texts, sample.numbers):
            break
    else:
        return settings
    source, readings = reader.source, series.readings(sample.numbers)
    *groups, key = series.names
    if key in sample.numbers and _counts(sample.numbers[key]):
        if not any(series.separates(sample.numbers[name]) for name in readings):
            source.notes["series"] = (
                f"Rows share their times, and {key!r} counts them, so they are cleaned as one "
                f"stream. If it numbers machines, give --stream {key!r}."
            )
            return settings
        raise UserError(
            f"{source.name}: rows share their times, and {key!r} may number machines or parts of "
            f"the time. Give --stream {key!r} for the first, or --stream none for the second."
        )
    named = listed([*map(repr, series.names)])
    if len(readings) == 1:
        source.notes["series"] = (
            f"This is a long table, with tags in {named} and readings in {readings[0]!r}. "
            "--stream none reads it as one series."
        )
        settings = _changed(
            settings, time=time[0], ignore=(*settings.input.ignore, *time[1:], MARKERS)
        )
        return _changed(settings, tag=key, series=tuple(groups), value=readings[0])
    if groups or settings.input.stream_field:
        raise UserError(
            f"{source.name}: rows that share a time differ in {named}, so several series would "
            "share a model. Give one column that names each series as --stream, or --stream none."
        )
    source.notes["series"] = f"Each {key!r} is cleaned as its own stream. --stream none joins them."
    return _changed(settings, stream=key)


def _counts(column: Floats) -> bool:
    """Such as 1, 2, 3 or 0, 100, 200."""
    values = np.unique(column[~np.isnan(column)])
    steps = np.diff(values)
    return len(steps) > 0 and not np.ptp(steps) and values[0] <= steps[0]
