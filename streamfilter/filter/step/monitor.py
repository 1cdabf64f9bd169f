"""The verdict on a whole record.

Two things make it unusual: a sensor far from what the mixtures expect now, judged against the
stream's own past scores, or a smoothed reading that stays outside its usual ground.
"""

import math

from streamfilter.base.jit import part
from streamfilter.base.verdicts import Cause, Flag, Role, Status
from streamfilter.filter.step.gate import chance
from streamfilter.filter.step.state import SCORES, Record, Records

WATCH_RATE = 0.125
STRAINED, FARTHEST = 3.0, 20.0  # in spreads of the smoothed reading
RELEASE = 0.65  # an alarm lasts until the strain falls to this share of what raised it
MEMORY = 5000.0  # records
PRIOR_RECORDS = 10.0
BINS_AN_OCTAVE = 8
LULL = 12  # ordinary records that end an event


@part
def begin(work: Record) -> None:
    work.oddness = work.strain = 0.0
    work.repaired = work.doubted = False
    work.innocence = 1.0


@part
def watch(sensor: Record, cell: Record, work: Record) -> None:
    """Follow one sensor's cleaned value. It is capped, so that its return shows soon."""
    reach = FARTHEST * sensor.watch_spread
    away = min(max(cell.value - sensor.watch_centre, -reach), reach)
    sensor.watched += WATCH_RATE * (sensor.watch_centre + away - sensor.watched)
    strain = abs(sensor.watched - sensor.watch_centre) / sensor.watch_spread
    sensor.strain = strain if sensor.role == Role.SENSOR.value else 0.0
    absent = (sensor.episode.open and not sensor.episode.stuck) or sensor.strain > STRAINED
    sensor.away_for = sensor.away_for + 1 if absent else 0
    work.oddness, work.strain = max(work.oddness, cell.oddness), max(work.strain, sensor.strain)


@part
def note(cell: Record, work: Record) -> None:
    """Take account of a flagged reading. A mere gap does not make its record unusual."""
    if cell.flag == Flag.SUSPECT.value:
        work.doubted = True
    elif cell.flag != Flag.MISSING.value or cell.cause != Cause.GAP.value:
        work.repaired = True
    if cell.cause == Cause.RANGE.value:
        work.innocence = 0.0
    elif cell.flag == Flag.REPLACED.value and cell.cause != Cause.SENTINEL.value:
        work.innocence = min(work.innocence, chance(-cell.odds))


@part
def conclude(stream: Record, sensors: Records, work: Record) -> tuple[int, float]:
    """The status and the p-value. The sensors that make the record unusual become suspect."""
    faulty = work.innocence < 1
    strain = work.strain / RELEASE if stream.unrest == LULL else work.strain
    sustained = stream.modelled * math.erfc(strain / math.sqrt(2)) if strain > 2 else 1.0
    strained = sustained < stream.alarm_rate
    sudden = _rarity(stream, work.oddness, not (strained or faulty))
    p_value = min(sudden, sustained, stream.alarm_rate * work.innocence if faulty else 1.0)
    stream.unrest = LULL if strained else max(stream.unrest - 1, 0)
    stream.event_age = stream.event_age + 1 if stream.unrest else 0

    unusual, startled = 0, sudden < stream.alarm_rate
    for n in range(len(sensors) if strained or startled else 0):
        cell = sensors[n].cell
        leads = strained and sensors[n].strain > min(0.7 * work.strain, STRAINED)
        leads |= startled and cell.oddness > min(0.6 * work.oddness, 8.0)
        if leads and cell.cause in (Cause.NONE.value, Cause.UNUSUAL.value):
            cell.flag, cell.cause = Flag.SUSPECT.value, Cause.UNUSUAL.value
            unusual += 1
    stream.eventful = strained and unusual > 1
    if unusual > 1:
        return Status.EVENT.value, p_value
    if work.repaired:
        return Status.REPAIRED.value, p_value
    return Status.DOUBTFUL.value if unusual or work.doubted else Status.OK.value, p_value


@part
def _rarity(stream: Record, oddness: float, learn: bool) -> float:
    """The share of past records that were as odd. A Student tail stands in for those not seen."""
    place = min(BINS_AN_OCTAVE * math.log2(1 + oddness), SCORES - 1.001)
    n = int(place)
    seen = stream.scores[n] + (place - n) * (stream.scores[n + 1] - stream.scores[n])
    stretch = 1 + oddness * oddness / 3
    unseen = min(stream.modelled / (stretch * stretch * math.sqrt(stretch)), 1.0)
    rarity = (seen + PRIOR_RECORDS * unseen) / (stream.scores[0] + PRIOR_RECORDS)
    if learn:
        keep = 1 - 1 / min(stream.rows / 6 + 200, MEMORY)  # a young model's scores soon go stale
        for m in range(SCORES):
            stream.scores[m] = stream.scores[m] * keep + (m <= n)
    return rarity
