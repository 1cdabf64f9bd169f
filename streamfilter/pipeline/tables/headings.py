"""Recognise a long table, which has a row for each reading, and find its columns."""

import re
from collections.abc import Collection

import pyarrow as pa

from streamfilter.base.words import require
from streamfilter.codecs.cells import number
from streamfilter.codecs.gateways.mapping import TagMapping, mapping_of
from streamfilter.config.settings import Settings
from streamfilter.config.settings.input import ONE_STREAM
from streamfilter.pipeline.fields import kind_by_name, stamp_fields

TAG_WORDS = "tag|sensor|signal|point|variable|metric|channel|parameter|field"
HEADINGS = {
    "tag": re.compile(rf"_?({TAG_WORDS})[ _]?(name|id)?|name", re.IGNORECASE),
    "value": re.compile(r"_?value|val|reading", re.IGNORECASE),
    "quality": re.compile(r"quality|q|good|status", re.IGNORECASE),
}
NEEDED = ("tag", "value", "time")


def long_mapping(names: Collection[str], settings: Settings) -> TagMapping | None:
    """The columns of a long table, as set or as their names suggest. None for a wide table."""
    declared = mapping_of(settings)
    mapping = declared or TagMapping()
    found = {key: [n for n in getattr(mapping, key) if n in names] for key in (*NEEDED, "quality")}
    for key, pattern in HEADINGS.items():
        likely = [n for n in names if pattern.fullmatch(n.strip()) and n != settings.input.stream]
        found[key] = found[key] or likely
    stamps = [name for name in names if kind_by_name(name.lstrip("_"), settings) == "time"]
    apart = stamp_fields(stamps, settings)
    found["time"] = [*apart] if len(apart) == 2 else (found["time"] or stamps)[:1]
    for key in (*found, "stream") if declared else ():
        named = getattr(settings.input, key)
        if named not in (None, ONE_STREAM, *names) or (key in NEEDED and not found[key]):
            require(named or key, names, setting=f"input.{key}")
    if not all(found[key] for key in NEEDED):
        return None
    return mapping._replace(
        items=(),
        fields=(),
        tag=(found["tag"][-1],),
        series=(*(settings.input.series or ()), *found["tag"][:-1]),
        value=(found["value"][0],),
        time=tuple(found["time"]),
        quality=tuple(found["quality"][:1]),
        on_change=mapping.on_change or bool(settings.input.on_change),
    )


def has_fractions(column: pa.ChunkedArray) -> bool:
    """Such a column holds readings, whatever it is called."""
    return any(number(cell) % 1 > 0 for cell in column[:1000].to_pylist())
