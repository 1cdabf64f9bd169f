"""The head of the page: the result in a sentence, and the figures behind it."""

from typing import NamedTuple

from streamfilter.base.verdicts import Flag, Status
from streamfilter.base.words import counted, listed, percent
from streamfilter.report.statistics import Statistics


class KeyFigure(NamedTuple):
    kind: str
    value: str
    label: str


def sentence(stats: Statistics) -> str:
    streams = stats.streams
    readings = sum(int(stream.readings.sum()) for stream in streams)
    if not readings:
        return "There were no sensor readings to judge."
    bad = sum(int(stream.health.downtime.sum()) for stream in streams)
    if all(stream.statuses[Status.WARMING_UP] == stream.recording.rows for stream in streams):
        found = f"; the rules alone found {counted(bad, 'bad reading')}" if bad else ""
        return f"There were too few rows to learn what is normal{found}."
    if bad:
        s, column = stats.ranking()[0]
        worst = streams[s].sensors[column] + (
            f" in {streams[s].recording.name}" * (len(streams) > 1)
        )
        troubled = sum(int((stream.health.downtime > 0).sum()) for stream in streams)
        where = f"all on {worst}" if troubled == 1 else f"with {worst} the worst sensor"
        share = percent(bad / readings).capitalize()
        faults = f"{share} of the readings were faulty or missing, {where}"
    else:
        faults = f"No sensor fault was found in {counted(readings, 'reading')}"
    if not (events := stats.counts["event"]):
        return f"{faults}."
    were = "was" if events == 1 else "were"
    return f"{faults}; {counted(events, 'process event')} {were} passed on."


def scope(stats: Statistics) -> str:
    """What the page covers."""
    streams = stats.streams
    parts = [
        counted(sum(stream.recording.rows for stream in streams), "row"),
        counted(sum(len(stream.sensors) for stream in streams), "sensor"),
    ]
    text = listed(parts) + (f" in {counted(len(streams), 'stream')}." if len(streams) > 1 else ".")
    if warming := sum(int(stream.statuses[Status.WARMING_UP]) for stream in streams):
        text += f" {counted(warming, 'row')} went to warming up, with only the rules applied."
    if stats.rows_left_out:
        text += f" {counted(stats.rows_left_out, 'row')} of further streams are not on this page."
    return text


def figures(stats: Statistics) -> list[KeyFigure]:
    readings = sum(int(stream.readings.sum()) for stream in stats.streams)
    replaced, imputed, missing, suspect = map(
        stats.total, (Flag.REPLACED, Flag.IMPUTED, Flag.MISSING, Flag.SUSPECT)
    )
    events = stats.counts["event"]
    kept = 1 - (replaced + imputed + missing) / max(readings, 1)
    return [
        KeyFigure("kept", percent(kept), "kept as they came"),
        KeyFigure("fault", f"{replaced:,}", "replaced"),
        KeyFigure("gap", f"{imputed:,}", "imputed"),
        *([KeyFigure("missing", f"{missing:,}", "missing")] if missing else []),
        KeyFigure("doubt", f"{suspect:,}", "suspect, and kept"),
        KeyFigure("event", f"{events:,}", "process event" + "s" * (events != 1)),
    ]
