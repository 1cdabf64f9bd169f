"""Each incident in words: what was seen, what was done, and why."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from streamfilter.base.verdicts import Cause, Flag
from streamfilter.base.words import counted, listed, number
from streamfilter.models.health import bad_readings
from streamfilter.report.recording import RecordedRows
from streamfilter.report.runs import RunFinder
from streamfilter.report.statistics import Statistics, StreamStatistics

LOOK = 200  # the rows of an incident that are read to describe it
BEFORE = 40  # the rows before an event that show where its sensors stood
UNFOLDING = 15  # the rows after its peak in which an event reaches slower sensors
MOVED = 3.0  # in standard deviations: of those rows, and half the sensor's own
MAX_NAMED = 4

FAULTS = {
    Cause.GAP: ("Gap", "No reading arrived."),
    Cause.RANGE: ("Out of range", "It read {raw}, outside the values that it can take."),
    Cause.SENTINEL: ("Error code", "It read {raw}, a code for “no reading”."),
    Cause.STUCK: ("Stuck", "It stayed at {raw} for longer than it does when it works."),
    Cause.SPIKE: ("Spike", "It jumped to {raw}."),
    Cause.OFFSET: ("Offset", "It stepped away from its expected value and read {raw}."),
    Cause.NOISE: ("Noise", "It scattered far more than usual, as far as {raw}."),
    Cause.DRIFT: ("Drift", "It crept away from its expected value, as far as {raw}."),
    Cause.GAIN: ("Wrong gain", "It read {raw}, a multiple of its expected value."),
    Cause.UNREADABLE: ("Unreadable", "Something other than a number arrived."),
    Cause.SOURCE: ("Bad at source", "The source's own quality code called it bad."),
    Cause.LATE: ("Late", "Its reading arrived after the row was closed."),
}
OTHER_FAULT = ("Fault", "It read {raw}.")
JUDGED = {Cause.SPIKE, Cause.OFFSET, Cause.NOISE, Cause.DRIFT, Cause.GAIN}  # not found by a rule
ACTIONS = {
    Flag.REPLACED: "replaced",
    Flag.IMPUTED: "filled in",
    Flag.MISSING: "left empty",
    Flag.SUSPECT: "only flagged",
}


class Incident(msgspec.Struct):
    kind: str  # fault, event or doubt
    stream: int
    columns: list[int]  # the sensors concerned, the foremost first
    start: int
    stop: int
    peak_row: int
    weight: float
    title: str
    outcome: str
    reason: str


def describe(stats: Statistics) -> Iterator[Incident]:
    gaps: dict[tuple[int, int, int, str], list[Incident]] = defaultdict(list)
    for fault in _listed("fault", stats.faults):
        if _explain_fault(fault, stats.streams[fault.stream]) == Cause.GAP:
            gaps[fault.stream, fault.start, fault.stop, fault.outcome].append(fault)
        else:
            yield fault
    for same in gaps.values():
        yield _shared_gap(same, stats.streams[same[0].stream].sensors) if same[1:] else same[0]
    for kind, finder in ("event", stats.events), ("doubt", stats.doubts):
        for incident in _listed(kind, finder):
            _explain_unusual(incident, stats.streams[incident.stream])
            yield incident


def _listed(kind: str, finder: RunFinder) -> Iterator[Incident]:
    for stream, column, start, stop, weight, _, peak_row in finder.heaviest.tolist():
        yield Incident(kind, stream, [column], start, stop, peak_row, weight, "", "", "")


def _shared_gap(gaps: list[Incident], sensors: Sequence[str]) -> Incident:
    columns = [gap.columns[0] for gap in gaps]
    return msgspec.structs.replace(
        gaps[0],
        columns=columns,
        weight=sum(gap.weight for gap in gaps),
        title=f"Gap on {len(gaps):,} sensors",
        outcome=f"{gaps[0].outcome} on each",
        reason=f"No reading arrived from {listed([sensors[c] for c in columns], MAX_NAMED)}.",
    )


def _around_peak(incident: Incident, stream: StreamStatistics) -> tuple[RecordedRows, int]:
    """Rows of the incident, and where its peak lies among them."""
    start = max(incident.start, incident.peak_row - LOOK // 2)
    return stream.recording.read(start, min(incident.stop, start + LOOK)), incident.peak_row - start


def _explain_fault(incident: Incident, stream: StreamStatistics) -> Cause:
    [column] = incident.columns
    block, peak = _around_peak(incident, stream)
    verdicts = block.verdicts
    cause = Cause(int(np.bincount(verdicts.cause[:, column]).argmax()))
    flags = set(verdicts.flag[:, column].tolist())
    title, seen = FAULTS.get(cause, OTHER_FAULT)
    if verdicts.cause[peak, column] != cause:
        peak = int(np.argmax(verdicts.cause[:, column] == cause))
    sentences = [seen.format(raw=number(block.raw[peak, column]))]
    low, high = verdicts.low[peak, column], verdicts.high[peak, column]
    if np.isfinite([block.raw[peak, column], low, high]).all():
        sentences.append(f"The true value was put at {number(low)} to {number(high)}.")
    if cause in JUDGED:
        sentences.append(_other_sensors(block, peak, column))
    if Flag.MISSING in flags:
        sentences.append("Where no honest estimate existed, none was given.")
    incident.title = f"{title} on {stream.sensors[column]}"
    done = " or ".join(action for flag, action in ACTIONS.items() if flag in flags)
    incident.outcome = f"{counted(incident.stop - incident.start, 'reading')} {done}"
    incident.reason = " ".join(sentences)
    return cause


def _other_sensors(block: RecordedRows, row: int, column: int) -> str:
    others = np.isfinite(block.raw[row])
    others[column] = False
    calm = int((others & (block.verdicts.flag[row] == Flag.GOOD)).sum())
    if not calm:
        return "With no other sensor to go by, it was judged by its own past."
    sensors = counted(calm, "other sensor")
    return f"Meanwhile {sensors} read as expected, which points to this one and not the process."


def _explain_unusual(incident: Incident, stream: StreamStatistics) -> None:
    block, peak = _around_peak(incident, stream)
    if incident.kind == "event":
        incident.title = "Process event"
        incident.columns, why = _why_event(block, peak, incident.start, stream)
    else:
        incident.columns, why = _why_doubt(block, peak, stream.sensors)
        names = [stream.sensors[column] for column in incident.columns[:2]]
        incident.title = f"Doubt about {listed(names) or 'the readings'}"
    incident.outcome = f"{counted(incident.stop - incident.start, 'row')} passed on"
    incident.reason = f"{why} {_rarity(block.verdicts.p_value[peak])}".strip()


def _why_doubt(block: RecordedRows, row: int, sensors: Sequence[str]) -> tuple[list[int], str]:
    """The sensors that were doubted for longest, and the reason in words."""
    suspect = block.verdicts.flag == Flag.SUSPECT
    columns = sorted(np.flatnonzero(suspect[row]).tolist(), key=lambda c: -suspect[:, c].sum())
    seen = listed([f"{sensors[c]} read {number(block.raw[row, c])}" for c in columns[:MAX_NAMED]])
    return columns[:MAX_NAMED], (
        f"{seen or 'The sensors read values'}, which the model did not expect. It could be a "
        "fault or the process, so nothing was changed."
    )


def _why_event(
    block: RecordedRows, peak: int, start: int, stream: StreamStatistics
) -> tuple[list[int], str]:
    """The sensors that moved furthest from where they stood, and the reason in words."""
    past = np.ma.masked_invalid(stream.recording.read(start - BEFORE, max(start, 1)).verdicts.value)
    was = np.ma.median(past, axis=0).filled(np.nan)
    spread = np.hypot(past.std(axis=0).filled(np.nan), stream.level()[1] / 2)
    with np.errstate(all="ignore"):
        moves = np.nan_to_num(abs(block.raw - was) / spread).clip(max=1e6)
    moves[bad_readings(block.verdicts.flag, block.verdicts.cause)] = 0
    row = peak + int(moves[peak : peak + UNFOLDING].sum(axis=1).argmax())
    moved = int((moves[row] > MOVED).sum())
    columns = np.argsort(-moves[row], kind="stable")[: np.clip(moved, 1, MAX_NAMED)].tolist()
    changes = [
        f"{stream.sensors[c]} from {number(was[c])} to {number(block.raw[row, c])}" for c in columns
    ]
    if moved < 2:
        return columns, (
            f"The sensors as a whole were unusual, most of all {changes[0]}, and no one "
            "sensor's fault explains it."
        )
    among = ", among them" if moved > len(changes) else ":"
    return columns, (
        f"{moved:,} sensors moved together{among} {listed(changes)}. "
        "One sensor's fault cannot do that, so it is the process itself."
    )


def _rarity(p_value: float) -> str:
    if not p_value < 0.05:
        return ""
    odds = "under 1 in a million" if p_value < 1e-6 else f"1 in {float(f'{1 / p_value:.1g}'):,.0f}"
    return f"In normal running, {odds} rows is as unusual."
