"""The verdict on a whole record.

Three things make it unusual: a sensor far from what the mixtures expect now, judged against the
stream's own past scores; a smoothed signal off its baseline; or a faulty reading.
"""

import math
from collections.abc import Sequence

from streamfilter.base.jit import inline
from streamfilter.base.verdicts import Cause, Flag, Status
from streamfilter.filter.detection.classifier import probability
from streamfilter.filter.prediction import cycles
from streamfilter.filter.state import SCORE_BINS, Cell, Kind, Origin, Sensor, Stream

SMOOTHING = 0.125
OFF_BASELINE, FARTHEST = 3.0, 20.0  # in spreads of the smoothed signal
CYCLE_ROOM = 4.0  # mean errors of a cycle that count as one such spread
RELEASE = 0.65  # an alarm lasts until the z-score falls to this share of what raised it
SIGNIFICANT = 0.005  # the p-value of an event. It is fixed, so that `alarm_rate` changes no p-value
MEMORY = 5000.0  # records
PRIOR_RECORDS = 10.0
BINS_AN_OCTAVE = 8
LULL = 12  # ordinary records that end an event
AFTERSHOCK = 3  # records, within which a second sudden alarm makes an event
LEADING = 0.65  # the share of the largest z-score that names a sensor in an alarm
STARTLING = 8.0  # a z-score that names it in any case, and can start an event


@inline
def watch(sensor: Sensor, cell: Cell, value: float, trusted: bool) -> None:
    """Follow the signal that goes out. It is capped, so that its return shows soon."""
    fit = sensor.fit
    reach = FARTHEST * fit.baseline_spread
    away = min(max(value - fit.baseline, -reach), reach)
    sensor.smoothed += SMOOTHING * (fit.baseline + away - sensor.smoothed)
    z = abs(sensor.smoothed - fit.baseline) / fit.baseline_spread
    cycle = sensor.cycle
    if cycles.predicts(sensor):
        room = CYCLE_ROOM * cycle.blend.error
        away = min(max(value - cycle.expected, -FARTHEST * room), FARTHEST * room)
        cycle.smoothed += SMOOTHING * (away - cycle.smoothed)
        z = max(z, abs(cycle.smoothed) / (room + 0.05 * fit.sigma))
    sensor.baseline_z = z if sensor.signal.kind == Kind.LEVEL.value and not trusted else 0.0
    if sensor.signal.kind == Kind.STATE.value or cell.flag > Flag.SUSPECT.value or trusted:
        cell.score = 0.0


@inline
def conclude(stream: Stream, sensors: Sequence[Sensor]) -> tuple[int, float]:
    """The status and the p-value. The sensors that make the record unusual become suspect."""
    score = baseline_z = 0.0
    healthy, repaired, doubted, heard = 1.0, False, False, False
    for n in range(len(sensors)):
        sensor = sensors[n]
        cell = sensor.cell
        score, baseline_z = max(score, cell.score), max(baseline_z, sensor.baseline_z)
        heard |= cell.reading == cell.reading
        if cell.flag:
            doubted |= cell.flag == Flag.SUSPECT.value
            empty = cell.flag == Flag.MISSING.value and cell.cause == Cause.GAP.value
            repaired |= cell.flag > Flag.SUSPECT.value and not empty
            healthy = min(healthy, _healthy(sensor, cell))

    held = baseline_z / RELEASE if stream.unrest == LULL else baseline_z
    sustained = stream.modelled * math.erfc(held / math.sqrt(2)) if held > 2 else 1.0
    sudden = rarity(
        stream, score, heard and not stream.startled and min(sustained, healthy) >= SIGNIFICANT
    )
    again = sudden < SIGNIFICANT and stream.startled > 0
    stream.startled = AFTERSHOCK if sudden < SIGNIFICANT else max(stream.startled - 1, 0)
    stream.unrest = LULL if sustained < SIGNIFICANT else max(stream.unrest - 1, 0)
    stream.event_age = stream.event_age + 1 if stream.unrest else 0

    moved = named = 0
    strained, startled = sustained < stream.alarm_rate, sudden < stream.alarm_rate
    for n in range(len(sensors) if strained or startled else 0):
        cell = sensors[n].cell
        off = strained and sensors[n].baseline_z > min(LEADING * baseline_z, OFF_BASELINE)
        leads = off or (startled and cell.score > min(LEADING * score, STARTLING))
        if (
            leads
            and cell.flag <= Flag.SUSPECT.value
            and cell.origin != Origin.ABSENT.value
            and not cell.bound
        ):
            cell.flag, cell.cause = Flag.SUSPECT.value, cell.cause or Cause.UNUSUAL.value
            named += 1
            moved += off or again or cell.score > STARTLING
    p_value = min(sudden, sustained, healthy)
    if moved > 1:
        return Status.EVENT.value, p_value
    if repaired:
        return Status.REPAIRED.value, p_value
    if not heard:
        return Status.NO_DATA.value, p_value
    return Status.DOUBTFUL.value if named or doubted else Status.OK.value, p_value


@inline
def _healthy(sensor: Sensor, cell: Cell) -> float:
    """The p-value that a flagged reading gives its record. A mere gap or code gives none."""
    if cell.cause in (Cause.GAP.value, Cause.SENTINEL.value, Cause.UNUSUAL.value):
        return 1.0
    if cell.signal != cell.signal:
        return 0.0
    return SIGNIFICANT * probability(-sensor.episode.odds)


@inline
def rarity(stream: Stream, score: float, learn: bool) -> float:
    """The share of past records that scored as high. A Student tail stands in for those unseen."""
    place = min(BINS_AN_OCTAVE * math.log2(1 + score), SCORE_BINS - 1.001)
    n = int(place)
    seen = stream.scores[n] + (place - n) * (stream.scores[n + 1] - stream.scores[n])
    stretch = 1 + score * score / 3
    unseen = min(stream.modelled / (stretch * stretch * math.sqrt(stretch)), 1.0)
    share = (seen + PRIOR_RECORDS * unseen) / (stream.scores[0] + PRIOR_RECORDS)
    if learn:
        keep = 1 - 1 / min(stream.rows / 6 + 200, MEMORY)  # a young model's scores soon go stale
        for m in range(SCORE_BINS):
            stream.scores[m] = stream.scores[m] * keep + (m <= n)
    return share
