"""The three tests that open an episode: of a jump, of a flat line, and of a ramp.

One that may end an episode returns what `episodes.close` does.
"""

import math
from collections.abc import Sequence

from streamfilter.base.jit import inline
from streamfilter.filter.detection import context, episodes, flats, jumps, ramps
from streamfilter.filter.detection.classifier import CERTAIN, DOUBT, Classifier, probability
from streamfilter.filter.detection.shapes import DEAD, LIVE, OVER, SPIKE
from streamfilter.filter.prediction import blend
from streamfilter.filter.prediction.past import assign, copy_anchor
from streamfilter.filter.signals import runs, tails
from streamfilter.filter.state import HINDSIGHT, STRIDES, Cell, Group, Kind, Sensor, Stream, Test

OPENING = -0.5  # the log odds of a flat line or a ramp that open an episode
NOTABLE, SNAP = 4.0, 6.0  # the surprisals of a jump that is tested, and of one that ends a fault
LATCH = 2.0  # log odds by which those of a flat line may fall from their highest
LEAST_RAMP, LEAST_STRAIGHTNESS = 0.4, 2.5  # its height in σ, and in its own misfit
MISSED = 0.7  # the chance of a fault, where only its end was seen
SLOW_TURN = 4  # records after a mark of the slow trail, at which that is tried


@inline
def note_jump(sensor: Sensor, cell: Cell, row: int) -> None:
    """Note the move of a sensor that is out, or has changed state, for the others' tests."""
    signal, jump = sensor.signal, sensor.jump
    if cell.signal != cell.signal or sensor.run.length:
        return
    if signal.kind == Kind.STATE.value:
        changes = signal.rises + signal.falls + 0.1
        jump.row, jump.surprisal = row, 2 * math.log(sensor.track.seen / changes + 1)
        return
    surprisal, step = jumps.surprisal(sensor, cell), abs(cell.signal - signal.last)
    sensor.run.entry = min(
        surprisal, tails.surprisal(sensor.track.surprises, step / sensor.fit.unit)
    )
    cell.isolated |= surprisal > NOTABLE
    if cell.isolated and not sensor.episode.open:
        jump.row, jump.surprisal = row, surprisal
        jump.in_steps = abs(jumps.size(sensor, cell)) / blend.spread(sensor, 1)


@inline
def test_jump(
    stream: Stream, group: Group, sensors: Sequence[Sensor], i: int, classifier: Classifier
) -> int:
    sensor = sensors[group.members[i]]
    cell, episode, signal = sensor.cell, sensor.episode, sensor.signal
    others = context.company(group, sensors, i, stream.rows)
    odds = jumps.odds(stream, sensor, others, context.twins(group, sensors, i), classifier)
    if context.is_wild(group, sensors, i):
        odds = max(odds, 1.0)
    absurd, explained = jumps.is_absurd(sensor, cell.signal), context.explains(others)
    shower = signal.kind == Kind.BURST.value and cell.signal >= signal.low and not absurd
    sensor.run.explained = explained and (cell.signal == 0 or not absurd)
    if (
        explained
        or (context.is_swept_up(stream, sensor) and not absurd)
        or (shower and odds < CERTAIN / 2)
    ):
        episodes.believe_jump(stream, sensor, cell.signal - cell.guess, 0)
        return 0
    missed = _missed_fault(stream, sensor, cell) if odds < 0 else 0
    if missed:
        return missed
    episode.absurd, episode.sharp = absurd, jumps.is_sharp(sensor, others)
    episode.company = context.in_all(others)
    far = context.beyond(cell.signal, signal.low, signal.high) > signal.high - signal.low
    if odds > DOUBT or episode.sharp or far:
        episodes.keep_raw_past(sensor)
        episodes.begin(sensor, cell, Test.SPIKE.value, odds, 0)
    else:
        episodes.believe_jump(stream, sensor, cell.signal - cell.guess, 0)
    return 0


@inline
def _missed_fault(stream: Stream, sensor: Sensor, cell: Cell) -> int:
    """A rare jump back to where the other sensors put this one ends a fault that went unseen."""
    track, last, jump = sensor.track, sensor.jump, cell.signal - cell.guess
    back = abs(cell.signal - cell.level) < 0.4 * abs(track.anchor.residual)
    if not back or last.surprisal < SNAP or abs(jump) < 3 * track.level_error:
        return 0
    rows = stream.rows - last.accepted_row
    test = Test.STEP.value if rows > SPIKE else Test.SPIKE.value
    if rows > HINDSIGHT or abs(last.accepted + jump) > abs(jump) / 2:
        ramp = ramps.fit(sensor, 0)
        if abs(ramp.height + jump) > abs(jump) / 2:
            return 0
        rows, test = ramp.marks * STRIDES[0], Test.RAMP.value
    context.confirm(stream, sensor, test, MISSED)
    sensor.episode.test, sensor.episode.likeliest, sensor.episode.absurd = test, LIVE, False
    sensor.episode.broken = sensor.episode.unseen = 0
    sensor.episode.length = rows
    sensor.episode.certainty, sensor.episode.accounts[OVER].weight = MISSED, 0.0
    last.accepted, track.age = 0.0, rows
    track.anchor.residual = track.anchor.standing = 0.0
    ramps.erase(sensor.trail, rows, 0.0)
    return rows


@inline
def test_flat(
    stream: Stream, group: Group, sensors: Sequence[Sensor], i: int, classifier: Classifier
) -> int:
    """If the sensor is stuck, carry on as if it had been out since the run began."""
    sensor = sensors[group.members[i]]
    cell, track, episode, length = sensor.cell, sensor.track, sensor.episode, sensor.run.length
    odds = flats.odds(stream, group, sensors, i, classifier) if flats.is_due(sensor) else -CERTAIN
    if flats.is_overlong(sensor):
        odds = max(odds, 0.0)
    if episode.open and episode.test == Test.FLAT.value:
        episode.onset_odds = max(episode.onset_odds, odds)
        latched = episode.onset_odds - LATCH
        episode.odds = odds if runs.is_habit(sensor.run, cell.signal) else max(odds, latched)
        resting = odds < DOUBT and latched < 1
        return episodes.close(stream, sensor, cell, 0.0) if resting else 0
    if episode.open and length < SPIKE:
        return 0
    if odds < OPENING:
        natural = runs.is_habit(sensor.run, cell.signal) or runs.is_saturated(sensor, cell.signal)
        resting = episode.open and not episode.absurd and natural
        return episodes.close(stream, sensor, cell, 0.0) if resting else 0
    if episode.open and episode.length <= length + 1:  # the run began with the jump
        episode.flat_odds, episode.accounts[DEAD].weight = odds, 10.0
        episode.shift_odds = episode.mean_odds = max(episode.shift_odds, odds)
        return 0
    if episode.open and episode.mean_odds > 0:
        return 0
    if not episode.open:
        track.age = max(length - 1, track.age)
        copy_anchor(track.anchor, sensor.run.anchor)
        cell.guess = blend.guess(sensor, length)
    episodes.keep_raw_past(sensor)
    episodes.begin(
        sensor, cell, Test.FLAT.value, odds, max(length - 1, episode.open * episode.length)
    )
    return 0


@inline
def end_flat(stream: Stream, sensor: Sensor, cell: Cell) -> int:
    """A run that ends in a leap was a fault. One that ends gently may have been a rest."""
    episode, signal, step = sensor.episode, sensor.signal, abs(cell.signal - sensor.signal.last)
    leap = tails.surprisal(sensor.track.surprises, step / sensor.fit.unit)
    gentle = step < 1.5 * signal.resolution or episode.onset_odds <= 0
    fault = probability(
        episode.odds + (DOUBT if gentle else min(max(leap - NOTABLE, 0.0) / 2, LATCH))
    )
    if fault < 0.5:
        runs.excuse(sensor.run, signal.last, episode.length + 1)
    return episodes.close(stream, sensor, cell, fault)


@inline
def test_ramp(
    stream: Stream, group: Group, sensors: Sequence[Sensor], i: int, classifier: Classifier
) -> None:
    """If there is a drift, carry on as if the sensor had been out since it began."""
    sensor = sensors[group.members[i]]
    cell, track, episode, trail = sensor.cell, sensor.track, sensor.episode, sensor.trail
    slow = (stream.rows + i) % STRIDES[1] == SLOW_TURN
    trail.odds = -CERTAIN
    saturated = sensor.run.length > 0 and runs.is_saturated(sensor, cell.signal)
    if not (slow or ramps.is_astray(sensor)) or saturated or context.is_swept_up(stream, sensor):
        return
    ramp = ramps.fit(sensor, int(slow))
    if abs(ramp.height) < max(LEAST_RAMP * sensor.fit.sigma, LEAST_STRAIGHTNESS * ramp.misfit):
        return
    odds = trail.odds = ramps.odds(stream, group, sensors, i, ramp, classifier)
    outvoted = context.twins(group, sensors, i) > 1
    if outvoted and context.is_far_from_twins(sensor, trail.value - trail.level):
        odds = max(odds, CERTAIN / 4)
    if odds < OPENING or (episode.open and odds < episode.odds):
        return
    track.age, track.anchor.value = ramp.marks * STRIDES[ramp.pace], ramp.start_value
    track.anchor.residual = track.anchor.standing = ramp.start_residual
    track.anchor.off_cycle -= ramp.height * (not episode.open)
    episodes.keep_raw_past(sensor)
    cell.guess = cell.fast = trail.value - ramp.height + cell.level - trail.level
    assign(track.past, episode.raw_past, cell.guess - trail.value)
    episodes.begin(sensor, cell, Test.RAMP.value, odds, track.age)
