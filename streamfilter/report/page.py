"""Puts the page together, at the finest detail that fits its size."""

import base64
import hashlib
import html
import zlib
from collections import defaultdict
from importlib.resources import files
from string import Template
from typing import Any

import msgspec
import numpy as np

from streamfilter.base.verdicts import Cause, Flag, Status
from streamfilter.models.health import LASTING
from streamfilter.pipeline.incidents.incident import Incident
from streamfilter.report import headline
from streamfilter.report.recording import Recording
from streamfilter.report.statistics import Statistics, StreamStatistics
from streamfilter.report.traces import CLOSE_UP, PackedTables, trace

MAX_BYTES = 9_000_000
MAX_SENSORS = 2000  # those of listed incidents, then those with most bad readings
MAX_BUCKETS = 600_000  # of all traces together
MAX_BUCKETS_EACH = 50_000
SCRIPTS = "data.js", "time.js", "chart.js", "view.js", "cursor.js", "page.js"


def render(recording: Recording, title: str, reload: float | None = None) -> bytes:
    """With `reload`, the page loads itself again after that many seconds."""
    stats = Statistics(recording)
    incidents = stats.incidents
    ranking = stats.ranking()
    numbers = {name: s for s, name in enumerate(recording.streams)}
    concerned = [
        (numbers[incident.stream], recording.streams[incident.stream].sensors[sensor])
        for incident in incidents
        for sensor in incident.sensors
    ]
    chosen = set(list(dict.fromkeys(concerned + ranking))[:MAX_SENSORS])
    shown = [sensor for sensor in ranking if sensor in chosen]
    buckets, close_up = min(MAX_BUCKETS // max(len(shown), 1), MAX_BUCKETS_EACH), CLOSE_UP
    while True:
        packed = PackedTables()
        content = _content(stats, incidents, shown, buckets, close_up, packed)
        page = _fill(stats, title, msgspec.json.encode(content), packed.tobytes(), reload)
        if len(page) <= MAX_BYTES or buckets == 1:
            return page
        shrink = 0.8 * MAX_BYTES / len(page)
        buckets, close_up = max(int(buckets * shrink), 1), int(close_up * shrink)


def _content(
    stats: Statistics,
    incidents: list[Incident],
    shown: list[tuple[int, int]],
    buckets: int,
    close_up: int,
    packed: PackedTables,
) -> dict[str, Any]:
    columns: dict[int, list[int]] = defaultdict(list)
    for s, column in shown:
        columns[s].append(column)
    streams, traces = [], {}
    for s in columns:
        stream = stats.streams[s]
        own = [incident for incident in incidents if incident.stream == stream.recording.name]
        timeline, traces[s] = trace(stream, columns[s], own, buckets, close_up, packed)
        streams.append(
            {
                "name": stream.recording.name,
                "rows": stream.recording.rows,
                "badShare": float(stream.health.downtime.sum() / max(stream.readings.sum(), 1)),
                "regimes": stream.regimes(),
                "timeline": timeline,
            }
        )
    return {
        "words": {
            kind.__name__.lower(): {code.value: code.name.lower() for code in kind}
            for kind in (Status, Flag, Cause)
        },
        "streams": streams,
        "sensors": [
            {"trace": traces[s][column], **_health(stats.streams[s], column)} for s, column in shown
        ],
        "sensorCount": sum(len(stream.sensors) for stream in stats.streams),
        "incidents": [i.message() | {"start": i.rows[0], "end": i.rows[1]} for i in incidents],
        "unlisted": stats.unlisted,
    }


def _health(stream: StreamStatistics, column: int) -> dict[str, Any]:
    health, forecast, causes = stream.health, stream.forecast, stream.causes[column]
    indicators = "downtime", "incidents", "failures", "mttr", "mtbf", "down_for"
    return {
        "stream": stream.recording.name,
        "name": stream.sensors[column],
        "badShare": stream.bad_share[column].item(),
        "causes": [code for code in np.argsort(-causes)[:3].tolist() if causes[code]],
        **{name: getattr(health, name)[column].item() for name in indicators},
        "forecast": forecast and [forecast.period, *(part[column].item() for part in forecast[1:])],
    }


def _fill(
    stats: Statistics, title: str, content: bytes, numbers: bytes, reload: float | None
) -> bytes:
    """Users' text enters the page escaped or inside base64, and the script shows it as text."""
    assets = files(__package__) / "assets"
    script = "\n".join((assets / name).read_text("utf-8") for name in SCRIPTS)
    script += f"\nsetTimeout(() => location.reload(), {1000 * reload:.0f});" if reload else ""
    page = Template((assets / "page.html").read_text("utf-8")).substitute(
        title=html.escape(title),
        headline=html.escape(headline.sentence(stats)),
        scope=html.escape(headline.scope(stats)),
        figures="".join(
            f'<div class="{kind}"><dd>{value}</dd><dt>{label}</dt></div>'
            for kind, value, label in headline.figures(stats)
        ),
        lasting=LASTING,
        style=(assets / "page.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        content=base64.b64encode(zlib.compress(content)).decode(),
        numbers=base64.b64encode(zlib.compress(numbers, 3)).decode(),
    )
    return page.encode(errors="replace")
