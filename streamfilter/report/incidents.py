"""Each incident in words: what was seen, what was done, and why."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np

from streamfilter.base.verdicts import Cause, Flag
from streamfilter.base.words import counted, listed, number
from streamfilter.models.health import bad_readings
from streamfilter.report.recording import RecordedRows
from streamfilter.report.statistics import Statistics, StreamStatistics

LOOK = 200  # the rows of an incident that are read to describe it
BEFORE = 40  # the rows before an event that show where its sensors stood
UNFOLDING = 15  # the rows after its peak in which an event reaches slower sensors
MOVED = 3.0  # in standard deviations: of those rows, and half the sensor's own
MAX_NAMED = 4
MAX_SENSORS = 20  # of an event or a doubt

SEEN = {
    Cause.GAP: "No reading arrived.",
    Cause.RANGE: "It read {raw}, outside the values that it can take.",
    Cause.SENTINEL: "It read {raw}, a code for “no reading”.",
    Cause.STUCK: "It stayed at {raw} for longer than it does when it works.",
    Cause.SPIKE: "It jumped to {raw}.",
    Cause.OFFSET: "It stepped away from its expected value and read {raw}.",
    Cause.NOISE: "It scattered far more than usual, as far as {raw}.",
    Cause.DRIFT: "It crept away from its expected value, as far as {raw}.",
    Cause.GAIN: "It read {raw}, a multiple of its expected value.",
    Cause.UNREADABLE: "Something other than a number arrived.",
    Cause.SOURCE: "The source's own quality code called it bad.",
    Cause.LATE: "Its reading arrived after the row was closed.",
}
JUDGED = {Cause.SPIKE, Cause.OFFSET, Cause.NOISE, Cause.DRIFT, Cause.GAIN}  # not found by a rule
ACTIONS = {
    Flag.REPLACED: "replaced",
    Flag.IMPUTED: "imputed",
    Flag.MISSING: "left missing, with no basis for an estimate",
    Flag.SUSPECT: "kept as suspect",
}


class Incident(msgspec.Struct):
    """All that the page knows of an incident. It looks up the times of the rows itself."""

    id: str
    stream: str
    kind: str  # fault, event or doubt
    sensors: list[str]  # the foremost first
    cause: str | None  # of a fault
    start: int  # the first and the last of its stream's rows
    end: int
    readings: int
    reason: str


def describe(stats: Statistics) -> list[Incident]:
    """The largest first. Sensors that share a gap share its incident."""
    finders = {"fault": stats.faults, "event": stats.events, "doubt": stats.doubts}
    incidents: dict[object, Incident] = {}
    weights: dict[object, float] = defaultdict(float)
    for kind, finder in finders.items():
        for s, column, start, stop, weight, _, peak in finder.heaviest.tolist():
            found = _explained(kind, stats.streams[s], column, range(start, stop), peak)
            key = (s, start, stop, found.reason) if found.cause == "gap" else found.id
            weights[key] += weight
            if (first := incidents.setdefault(key, found)) is not found:
                first.sensors += found.sensors
                first.readings += found.readings
    return [incidents[key] for key in sorted(weights, key=lambda key: -weights[key])]


def _explained(
    kind: str, stream: StreamStatistics, column: int, rows: range, peak: int
) -> Incident:
    first = max(rows.start, peak - LOOK // 2)
    block, peak = stream.recording.read(first, min(rows.stop, first + LOOK)), peak - first
    columns, cause = [column], None
    if kind == "fault":
        cause, reason = _why_fault(block, peak, column)
    else:
        columns, reason = (
            _why_event(block, peak, rows.start, stream)
            if kind == "event"
            else _why_doubt(block, peak, stream.sensors)
        )
        reason = f"{reason} {_rarity(block.verdicts.p_value[peak])}".strip()
    name, sensors = stream.recording.name, [stream.sensors[c] for c in columns]
    identity = f"{name}/{kind}/{column}/{rows.start}"
    readings = len(rows) * len(sensors)
    return Incident(identity, name, kind, sensors, cause, rows.start, rows[-1], readings, reason)


def _why_fault(block: RecordedRows, peak: int, column: int) -> tuple[str, str]:
    """The commonest cause, and the reason in words."""
    verdicts = block.verdicts
    cause = Cause(int(np.bincount(verdicts.cause[:, column]).argmax()))
    if verdicts.cause[peak, column] != cause:
        peak = int(np.argmax(verdicts.cause[:, column] == cause))
    sentences = [SEEN.get(cause, "It read {raw}.").format(raw=number(block.raw[peak, column]))]
    low, high = verdicts.low[peak, column], verdicts.high[peak, column]
    if np.isfinite([block.raw[peak, column], low, high]).all():
        sentences.append(f"The true value was put at {number(low)} to {number(high)}.")
    if cause in JUDGED:
        sentences.append(_other_sensors(block, peak, column))
    done = " or ".join(act for flag, act in ACTIONS.items() if flag in verdicts.flag[:, column])
    sentences.append(f"{'The readings were' if len(block.raw) > 1 else 'It was'} {done}.")
    return cause.name.lower(), " ".join(sentences)


def _other_sensors(block: RecordedRows, row: int, column: int) -> str:
    others = np.isfinite(block.raw[row])
    others[column] = False
    calm = int((others & (block.verdicts.flag[row] == Flag.GOOD)).sum())
    if not calm:
        return "With no other sensor to go by, it was judged by its own past."
    sensors = counted(calm, "other sensor")
    return f"Meanwhile {sensors} read as expected, which points to this one and not the process."


def _why_doubt(block: RecordedRows, row: int, sensors: Sequence[str]) -> tuple[list[int], str]:
    """The sensors that were doubted for longest, and the reason in words."""
    suspect = block.verdicts.flag == Flag.SUSPECT
    columns = sorted(np.flatnonzero(suspect[row]).tolist(), key=lambda c: -suspect[:, c].sum())
    seen = listed([f"{sensors[c]} read {number(block.raw[row, c])}" for c in columns[:MAX_NAMED]])
    return columns[:MAX_SENSORS], (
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
    columns = np.argsort(-moves[row], kind="stable")[: np.clip(moved, 1, MAX_SENSORS)].tolist()
    changes = [
        f"{stream.sensors[c]} from {number(was[c])} to {number(block.raw[row, c])}"
        for c in columns[:MAX_NAMED]
    ]
    if moved < 2:
        return columns, (
            f"The sensors as a whole were unusual, most of all {changes[0]}, and no one "
            "sensor's fault explains it."
        )
    among = ", among them" if moved > len(changes) else ":"
    return columns, (
        f"{moved:,} sensors moved together{among} {listed(changes)}. "
        "One sensor's fault cannot do that, so it is the process itself, and was kept."
    )


def _rarity(p_value: float) -> str:
    if not p_value < 0.05:
        return ""
    odds = "under 1 in a million" if p_value < 1e-6 else f"1 in {float(f'{1 / p_value:.1g}'):,.0f}"
    return f"In normal running, {odds} rows is as unusual."
