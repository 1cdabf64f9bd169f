"""What the rest of the stream says of one sensor's move."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from streamfilter.base.jit import inline
from streamfilter.base.verdicts import Flag, Status
from streamfilter.filter.prediction.blend import spread
from streamfilter.filter.state import DENSITY_BINS, Group, Kind, Sensor, Stream, Test

FAR_OUT = 2.5  # spreads from the baseline
RATE_MEMORY = 2500.0  # records, of the rates of confirmed faults
PRIOR_FAULTS = (2.0, 1.0, 0.3, 0.3)  # by `Test`: what a stream is taken to have had in any case
OWN_SHARE = 0.25  # a sensor's own faults count little: they may repeat one mistake about it
USUAL_SIZE, USUAL_LENGTH = 2.0, 150  # of a fault, in σ and records, until a stream shows its own
FAULT_MEMORY = 20.0  # faults, of their size and length
TOGETHER = 2  # records between moves that count as one
FAINT, STRONG = 4.0, 9.0  # the surprisals of jumps that count not at all, and in full
LIKE_SIZE = 5.0  # a move so many times smaller, in its own steps, still counts in full
LEAP = 6.0  # the z-score of such a move
WILDER, LEAST_ZIGZAG = 1.6, 0.3  # times its peak, and in σ
TWIN_SCALES = 6.0  # of the level model, by which twins contradict a reading
MOST = 0.6  # of a group: if so many move together, the process has


class Company(NamedTuple):
    """The other sensors that moved when this one did."""

    related: float  # the strongest move, times its sensor's correlation with this one
    moved: float  # how many
    share: float  # of all that moved, whether or not the models had expected it of them
    state: float  # how telling a change of state is


@inline
def company(group: Group, sensors: Sequence[Sensor], i: int, row: int) -> Company:
    me = sensors[group.members[i]]
    related = moved = leapt = present = state = 0.0
    for j in range(group.width):
        other = sensors[group.members[j]]
        if j == i or other.cell.cause:
            continue
        correlation, joined = group.correlations[i, j], abs(other.jump.row - row) <= TOGETHER
        strength = joined * min(max(other.jump.surprisal - FAINT, 0.0) / (STRONG - FAINT), 1.0)
        if other.signal.kind == Kind.STATE.value:
            state = max(state, strength, correlation**2 * (strength > 0))
            continue
        strength *= min(LIKE_SIZE * other.jump.in_steps / (me.jump.in_steps + 1), 1.0)
        related, moved = max(related, correlation * strength), moved + strength
        present += 1
        step = abs(other.cell.signal - other.signal.last) / other.fit.sigma
        leapt += max(strength, other.cell.forecast_z > LEAP and step > 1)
    return Company(related, moved, leapt / max(present, 1.0) * (leapt >= 2), state)


@inline
def is_swept_up(stream: Stream, sensor: Sensor) -> bool:
    """Whether the sensor took part in the last record's event, of which the models know nothing."""
    named = sensor.cell.flag == Flag.SUSPECT.value
    return stream.status == Status.EVENT.value and (named or sensor.baseline_z > FAR_OUT)


@inline
def in_all(others: Company) -> float:
    return others.related + others.share + others.state


@inline
def explains(others: Company) -> bool:
    """Whether the process itself has surely moved."""
    return max(others.state, others.share) > MOST


@inline
def log_rate_of(stream: Stream, sensor: Sensor, test: int) -> float:
    """Of confirmed faults, for each reading."""
    readings = (stream.modelled + 2) * min(stream.rows + RATE_MEMORY / 4, RATE_MEMORY)
    faults = max(stream.faults[test] - (1 - OWN_SHARE) * sensor.faults[test], 0.0)
    return math.log((faults + PRIOR_FAULTS[test]) / readings)


@inline
def confirm(stream: Stream, sensor: Sensor, test: int, certainty: float) -> None:
    stream.faults[test] += certainty
    sensor.faults[test] += certainty


@inline
def twins(group: Group, sensors: Sequence[Sensor], i: int) -> int:
    """How many trusted sensors measure nearly the same thing."""
    count = 0
    for j in range(group.width):
        count += group.redundant[i, j] and not sensors[group.members[j]].cell.out
    return count


@inline
def is_outvoted(group: Group, sensors: Sequence[Sensor], i: int) -> bool:
    """Whether its twins can be trusted over the sensor. A single one needs a clean step."""
    episode, count = sensors[group.members[i]].episode, twins(group, sensors, i)
    stepped = episode.test != Test.RAMP.value and abs(episode.departure) < 2 * abs(episode.jump)
    return count > 1 or (count == 1 and stepped)


@inline
def is_far_from_twins(sensor: Sensor, residual: float) -> bool:
    return abs(residual) > TWIN_SCALES * max(sensor.cell.level_scale, 0.03 * sensor.fit.sigma)


@inline
def roughness(sensor: Sensor) -> float:
    """The log of the sensor's recent zigzag over its usual one."""
    least = 0.1 * spread(sensor, 1)
    return math.log((sensor.signal.zigzag + least) / (sensor.track.usual_zigzag + least))


@inline
def zigzags(sensor: Sensor) -> bool:
    least = max(WILDER * sensor.track.peak_zigzag, LEAST_ZIGZAG * sensor.fit.sigma)
    return sensor.signal.zigzag > least and sensor.signal.kind == Kind.LEVEL.value


@inline
def is_wild(group: Group, sensors: Sequence[Sensor], i: int) -> bool:
    """Whether the sensor zigzags as it never has, and no related one does."""
    if not zigzags(sensors[group.members[i]]):
        return False
    for j in range(group.width):
        other = sensors[group.members[j]]
        if (
            j != i
            and group.correlations[i, j] > 0.3
            and other.signal.zigzag > other.track.peak_zigzag
        ):
            return False
    return True


@inline
def density(sensor: Sensor, value: float) -> float:
    """The log share of the window's signals that lie near this one."""
    fit = sensor.fit
    at = (value - fit.usual_low) / (fit.usual_high - fit.usual_low + 1e-6 * fit.sigma)
    near = (
        fit.density[min(max(int(at * DENSITY_BINS), 0), DENSITY_BINS - 1)]
        if -0.05 < at < 1.05
        else 0.0
    )
    return math.log(near + 0.001)


@inline
def own_excess(stream: Stream, sensor: Sensor) -> float:
    """The log of the sensor's lasting jumps over those of another. Too many are its nature."""
    own, step = sensor.faults[Test.STEP.value], stream.faults[Test.STEP.value]
    return math.log((own + 1) / (max(step - own, 0.0) / max(stream.modelled - 1, 1) + 1))


@inline
def note_fault(stream: Stream, sigmas: float, length: int, certainty: float) -> None:
    """Learn how large and how long this stream's faults are."""
    lasting = stream.faults[Test.STEP.value] + stream.faults[Test.RAMP.value] + 2
    rate = certainty / min(lasting + stream.faults[Test.SPIKE.value], FAULT_MEMORY)
    stream.fault_size += rate * (math.log(sigmas / USUAL_SIZE + 1e-3) - stream.fault_size)
    if length > 3:
        rate = certainty / min(lasting, FAULT_MEMORY)
        stream.fault_length += rate * (math.log(length / USUAL_LENGTH) - stream.fault_length)


@inline
def is_rail(sensor: Sensor, value: float) -> bool:
    """Where a broken loop goes: beyond the sensor's range, or to zero."""
    fit = sensor.fit
    return (
        beyond(value, fit.usual_low, fit.usual_high) > 0.3 * fit.sigma
        or abs(value) < 0.1 * fit.sigma
    )


@inline
def beyond(value: float, low: float, high: float) -> float:
    """How far outside a range; negative within it."""
    return max(value - high, low - value)
