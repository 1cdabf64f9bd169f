"""The head of the page: the verdict in a sentence, and the figures behind it."""

from typing import NamedTuple

from streamfilter.base.verdicts import Flag, Status
from streamfilter.base.words import counted, listed, percent
from streamfilter.report.survey import Survey


class Figure(NamedTuple):
    kind: str
    value: str
    label: str


def sentence(survey: Survey) -> str:
    streams = survey.streams
    readings = sum(int(stream.readings.sum()) for stream in streams)
    if not readings:
        return "There were no sensor readings to judge."
    bad = sum(int(stream.health.downtime.sum()) for stream in streams)
    if all(stream.statuses[Status.WARMING_UP] == stream.tape.rows for stream in streams):
        found = f"; the rules alone found {counted(bad, 'bad reading')}" if bad else ""
        return f"There were too few rows to learn what is normal{found}."
    if bad:
        s, column = survey.ranking()[0]
        worst = streams[s].sensors[column] + (f" in {streams[s].tape.name}" * (len(streams) > 1))
        troubled = sum(int((stream.health.downtime > 0).sum()) for stream in streams)
        where = f"all on {worst}" if troubled == 1 else f"with {worst} the worst sensor"
        share = percent(bad / readings).capitalize()
        faults = f"{share} of the readings were faulty or missing, {where}"
    else:
        faults = f"No sensor fault was found in {counted(readings, 'reading')}"
    if not (events := survey.events.count):
        return f"{faults}."
    were = "was" if events == 1 else "were"
    return f"{faults}; {counted(events, 'process event')} {were} passed on."


def scope(survey: Survey) -> str:
    """What the page covers."""
    streams = survey.streams
    parts = [
        counted(sum(stream.tape.rows for stream in streams), "row"),
        counted(sum(len(stream.sensors) for stream in streams), "sensor"),
    ]
    text = listed(parts) + (f" in {counted(len(streams), 'stream')}." if len(streams) > 1 else ".")
    if warming := sum(int(stream.statuses[Status.WARMING_UP]) for stream in streams):
        text += f" {counted(warming, 'row')} went to warming up, with only the rules applied."
    if survey.rows_left_out:
        text += f" {counted(survey.rows_left_out, 'row')} of further streams are not on this page."
    return text


def figures(survey: Survey) -> list[Figure]:
    readings = sum(int(stream.readings.sum()) for stream in survey.streams)
    replaced, imputed, missing, suspect = map(
        survey.total, (Flag.REPLACED, Flag.IMPUTED, Flag.MISSING, Flag.SUSPECT)
    )
    kept = 1 - (replaced + imputed + missing) / max(readings, 1)
    return [
        Figure("kept", percent(kept), "kept as they came"),
        Figure("fault", f"{replaced:,}", "readings replaced"),
        Figure("gap", f"{imputed:,}", "gaps filled in"),
        *([Figure("missing", f"{missing:,}", "left empty")] if missing else []),
        Figure("doubt", f"{suspect:,}", "flagged and kept"),
        Figure(
            "event", f"{survey.events.count:,}", "process event" + "s" * (survey.events.count != 1)
        ),
    ]
