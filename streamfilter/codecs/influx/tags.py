"""Lines as tags, laid out like Telegraf's JSON, so that those of different series are joined."""

from collections.abc import Sequence
from typing import Any

from streamfilter.codecs.editing import Edits, check_size
from streamfilter.codecs.influx import lines
from streamfilter.codecs.influx.codec import STATUS, free_names
from streamfilter.codecs.influx.lines import Point
from streamfilter.codecs.json_codec import encode
from streamfilter.codecs.quality import Quality
from streamfilter.config.settings import Settings


class InfluxTagCodec:
    """The content is a list of points, so each gets a quality of its own."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.field = settings, settings.output.field

    def read(self, body: bytes, lists: bool = False) -> tuple[bytes, Any]:
        check_size(body, self.settings.limits)
        return body, self.load(body)

    def load(self, body: bytes) -> Any:
        return [
            {"name": p.measurement, "tags": p.tags, "fields": self._cells(p), "timestamp": p.stamp}
            for p in lines.points(body)
            if isinstance(p, Point)
        ]

    def _cells(self, point: Point) -> dict[str, Any]:
        verdicts = free_names(point.fields, self.field)[2]
        cells: dict[str, Any] = {
            name: int(value[:-1]) if mark else float(value)
            for name, value in point.fields.items()
            if (mark := lines.suffix(value)) is not None and name not in verdicts
        }
        for name, value in point.fields.items():  # other text could pass for a number
            if name not in cells and name not in verdicts and (value[0] != 34 or name == STATUS):
                cells[name] = lines.word(value)
        return cells

    def dump(self, content: Any, like: Any = None) -> bytes:
        """An added line has one field, whose value is yet to be written. A whole row is JSON."""
        if like is None:
            return encode(content)
        [new] = content
        [name], series = new["fields"], (new["name"], new["tags"])
        points = (p for p in lines.points(like) if isinstance(p, Point))
        old = next(p for p in points if (p.measurement, p.tags) == series and name in p.fields)
        field = b"%b=0%b" % (lines.escaped(name), lines.suffix(old.fields[name]) or b"")
        end = b"\n" * like.endswith(b"\n")
        return b"%b%b %d%b" % (old.text[: old.start], field, new["timestamp"], end)

    def scan(self, bodies: Sequence[Any]) -> None:
        return None

    def write(self, body: bytes, edits: Edits | None, quality: Quality | None) -> bytes:
        written, index = [], 0
        for line in lines.points(body):
            if isinstance(line, Point):
                line, index = self._point(line, (edits or {}).get(index, {})), index + 1
            written.append(line)
        return b"".join(written)

    def _point(self, point: Point, edits: Edits) -> bytes:
        if not (quality := edits.get(self.field)):
            return point.text
        fields, new = point.text[point.start : point.stop], dict[str, bytes | None]()
        for name, value in edits.get("fields", {}).items():
            if type(value) is str or value is None:
                new[name] = None if value is None else lines.quoted(value)
            else:
                new[name] = lines.written(value, lines.suffix(point.fields[name]) or b"")
        if new:
            fields = lines.edited(fields, {name: at for at, name in enumerate(point.fields)}, new)
        own = {_field_of(tag, point): finding for tag, finding in quality["sensors"].items()}
        field, again, _ = free_names(point.fields, self.field)
        verdict = lines.verdict_fields({**quality, "sensors": own}, field, again)
        return lines.joined(point.text[: point.start], fields, verdict, point.text[point.stop :])


def _field_of(tag: str, point: Point) -> str:
    """A tag's name has its series in front."""
    ends = (tag[at + 1 :] for at, letter in enumerate(f".{tag}", -1) if letter == ".")
    return next(filter(point.fields.__contains__, ends), tag)
