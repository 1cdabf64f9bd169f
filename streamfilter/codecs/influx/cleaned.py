"""Read cleaned lines back."""

from collections.abc import Iterator
from typing import Any

from streamfilter.codecs.influx import lines
from streamfilter.codecs.influx.codec import free_names, series_name
from streamfilter.codecs.influx.lines import Point
from streamfilter.codecs.quality import OF_A_ROW, Quality
from streamfilter.config.settings import Settings


def cleaned_lines(settings: Settings, key: Any, value: bytes) -> Iterator[tuple[Any, Any]]:
    """Each line as a record under its series' name; with `input.join`, as Telegraf's JSON."""
    field = settings.output.field
    for point in lines.points(value):
        if isinstance(point, Point) and f"{field}.status" in point.fields:
            cells, quality = _apart(point, field)
            if settings.input.join:
                series = {"name": point.measurement, "tags": point.tags, "timestamp": point.stamp}
                yield key, [series | {"fields": cells, field: quality}]
            else:
                yield series_name(point).encode(), {"time": point.stamp, **cells, field: quality}


def _apart(point: Point, field: str) -> tuple[dict[str, Any], Quality]:
    cells = {name: _cell(value) for name, value in point.fields.items()}
    quality: Quality = {"sensors": {}}
    for name in free_names(point.fields, field)[2]:
        owner, _, word = name.rpartition(".")
        if owner == field and word in OF_A_ROW:
            quality[word] = cells.pop(name)
        elif f"{owner}.flag" in point.fields:
            quality["sensors"].setdefault(owner, {})[word] = cells.pop(name)
    return dict.fromkeys(quality["sensors"]) | cells, quality


def _cell(value: bytes) -> Any:
    if (mark := lines.suffix(value)) is not None:
        return int(value[:-1]) if mark else float(value)
    return value[1:-1].decode() if value.startswith(b'"') else value[:1] in b"tT"
