"""Put a sensor to each test that is due, and follow its episode if it has one.

Where an episode ends, the result is that of `episodes.close`; else it is 0.
"""

import math
from collections.abc import Sequence

from streamfilter.base.jit import inline
from streamfilter.filter.detection import (
    context,
    episodes,
    flats,
    jumps,
    offsets,
    onsets,
    ramps,
    shapes,
)
from streamfilter.filter.detection.classifier import (
    CERTAIN,
    DRIFT,
    FLAT,
    JUMP,
    OFFSET,
    Classifier,
    probability,
)
from streamfilter.filter.detection.shapes import DEAD, DECIMAL, LIVE, NOISE, OVER, SPIKE
from streamfilter.filter.signals import tails
from streamfilter.filter.state import STRIDES, TRAIL, Group, Kind, Sensor, Stream, Test

TURNS = 4  # slow doubts are raised once in so many records
YOUNG = 16  # records, in which an episode is judged at each reading
PATIENCE = 1500  # records, after which a shift that no twin contradicts is the new level
ENDED, SPIKE_ENDED = 0.95, 0.8  # the chance that a fault is over, at which its episode closes
SETTLING = 600  # records, in which the models learn a new level
FARTHEST = 30.0  # in σ: an idle sensor that stays further out has started to work
NEW_JUMP = 5.0  # the surprisal of a jump that is tested anew, within a doubtful episode
RETURNING, SNAP_WEIGHT = 2.0, 0.7  # log odds: of a spike's return, and for each nat of a snap's
BROKEN_SHAPE = 1.5  # log odds that a dead or a decimal shape adds
SETTLED, SETTLED_ODDS = 20, 2.0  # records and log odds, after which such a shape must end to close
ONSET_FADING, ONSET_WEAR = 0.7, 0.03  # log odds that the onset loses: by log length, and a record
CLOSING, CLOSING_RISE = -2.5, 0.03  # log odds that close an episode, and their rise in a record


@inline
def examine(
    stream: Stream,
    group: Group,
    sensors: Sequence[Sensor],
    i: int,
    turn: bool,
    classifiers: Sequence[Classifier],
) -> int:
    sensor = sensors[group.members[i]]
    cell, episode, signal, run = sensor.cell, sensor.episode, sensor.signal, sensor.run
    if cell.signal != cell.signal:
        if episode.open:
            shapes.skip(sensor, cell)
        return 0
    untested = stream.rows < max(sensor.trusted_until, sensor.settling_until)
    untested |= signal.kind == Kind.COUNTER.value and signal.falls >= 1 and not sensor.declared.kind
    if cell.bound or signal.kind == Kind.STATE.value or untested:
        return 0
    counter, revised = signal.kind == Kind.COUNTER.value, 0
    if run.length and (turn or run.length <= 2 * TURNS) and not (counter and cell.signal):
        revised = onsets.test_flat(stream, group, sensors, i, classifiers[FLAT])
    if episode.open and episode.test == Test.FLAT.value:
        episode.estimate = cell.guess
        if cell.signal == signal.last:
            return revised
        revised = onsets.end_flat(stream, sensor, cell)
    if counter:
        return revised
    if episode.open:
        revised = _follow(stream, group, sensors, i, turn, classifiers[OFFSET])
        settling = stream.rows < sensor.settling_until
        if revised > 0 or settling or (episode.open and episode.mean_odds > 0):
            return revised
        cell.isolated = False
    if revised < 0:
        cell.isolated = False
        onsets.note_jump(sensor, cell, stream.rows)
    if cell.isolated and abs(cell.signal - signal.last) > 1.2 * signal.resolution:
        revised = onsets.test_jump(stream, group, sensors, i, classifiers[JUMP]) or revised
    taken = revised or (episode.open and (episode.length == 0 or episode.test == Test.RAMP.value))
    if turn and not taken and signal.kind == Kind.LEVEL.value and signal.silence <= 2:
        onsets.test_ramp(stream, group, sensors, i, classifiers[DRIFT])
    return revised


@inline
def _follow(
    stream: Stream,
    group: Group,
    sensors: Sequence[Sensor],
    i: int,
    turn: bool,
    classifier: Classifier,
) -> int:
    sensor = sensors[group.members[i]]
    episode, cell = sensor.episode, sensor.cell
    accounts, departure = episode.accounts, cell.signal - cell.guess
    step = abs(cell.signal - sensor.signal.last)
    episode.absurd |= jumps.is_absurd(sensor, cell.signal) and step > abs(departure) / 2
    episode.turbulence = accounts[LIVE].scale
    if episode.length <= context.TOGETHER and episode.test == Test.SPIKE.value:
        others = context.company(group, sensors, i, sensor.jump.row)
        episode.company = context.in_all(others)
        if context.explains(others):
            sensor.run.explained = cell.signal == 0 or not episode.absurd
            return episodes.close(stream, sensor, cell, 0.0)
    surprisal = tails.surprisal(sensor.track.surprises, step / sensor.fit.unit)
    if accounts[OVER].weight < 0.1:
        episode.snap = surprisal
    bias = abs(accounts[LIVE].value)
    leaps = surprisal > NEW_JUMP and abs(departure) > 2 * bias and step > abs(departure) / 2
    if leaps and episode.mean_odds < 1 and not episode.absurd:
        return episodes.close(stream, sensor, cell, 0.0)  # so that the new jump is tested

    shapes.follow(sensor, cell)
    over = accounts[OVER].weight
    lull = episode.length > SETTLED and context.zigzags(sensor)  # noise comes near by chance
    if over > (SPIKE_ENDED if episode.test == Test.SPIKE.value else ENDED) and not lull:
        brief = episode.test == Test.SPIKE.value or episode.likeliest == NOISE
        snapped = SNAP_WEIGHT * (min(episode.snap, CERTAIN) - onsets.SNAP)
        odds = min(episode.mean_odds, CERTAIN / 3) + (RETURNING if brief else snapped)
        return episodes.close(stream, sensor, cell, probability(odds))
    twin = context.is_outvoted(group, sensors, i)
    if over < 0.5:
        if episode.length >= SPIKE and episode.test == Test.SPIKE.value:
            episode.test = Test.STEP.value
        if turn or episode.length < YOUNG:
            broken = (accounts[DEAD].weight + accounts[DECIMAL].weight) / (1 - over)
            odds = offsets.odds(stream, group, sensors, i, classifier) + BROKEN_SHAPE * broken
            rate = 1.0 if episode.length <= SPIKE else max(2 / episode.length, 2 / YOUNG)
            episode.shift_odds += rate * (odds - episode.shift_odds)
        least = _least_odds(sensor, twin)
        if episode.likeliest == NOISE and context.is_wild(group, sensors, i):
            least = max(least, 1.0)
        episode.shift_odds = max(episode.shift_odds, least)
        episode.mean_odds += 0.3 * (episode.shift_odds - episode.mean_odds)
        started = episode.length >= SPIKE - 1 and not sensor.run.length and jumps.is_idle(sensor)
        started &= (
            min(abs(departure), abs(episode.departure))
            > FARTHEST * sensor.fit.sigma
            > sensor.signal.zigzag / 3
        )
        adopted = episode.length > PATIENCE and episode.likeliest == LIVE and least < 0 and not twin
        if started or (adopted and 2 * episode.broken < episode.length):
            ramps.erase(sensor.trail, TRAIL * STRIDES[-1], cell.signal - cell.level)
            sensor.settling_until, sensor.run.explained = stream.rows + SETTLING, True
            return episodes.close(stream, sensor, cell, 0.0)
    fault = (1 - over) * probability(episode.shift_odds)
    episode.odds = math.log((fault + 1e-9) / (1 - fault + 1e-9))
    episode.estimate = shapes.estimate(sensor, cell)
    stays = abs(departure - episode.jump) < 0.7 * abs(episode.jump)
    episode.sharp &= stays and over < 0.5 and episode.length < jumps.BRIEF
    closing = min(CLOSING + CLOSING_RISE * episode.length, 2 * onsets.OPENING)
    slight = (
        episode.length > SPIKE
        and abs(episode.departure) < 1.5 * cell.error
        and episode.likeliest == LIVE
    )
    if episode.shift_odds < (onsets.OPENING if slight else closing) and not episode.sharp:
        return episodes.close(stream, sensor, cell, 0.0)
    return 0


@inline
def _least_odds(sensor: Sensor, twin: bool) -> float:
    """What the classifier cannot argue away: a broken sensor is never called good."""
    episode, cell, signal = sensor.episode, sensor.cell, sensor.signal
    outside = context.beyond(cell.signal, signal.low, signal.high) > 0
    settled = episode.mean_odds > SETTLED_ODDS and episode.length > SETTLED
    contradicted = twin and context.is_far_from_twins(sensor, episode.departure)
    contradicted &= episode.mean_odds > 0
    if (
        episode.confirmed
        or (episode.absurd and jumps.is_absurd(sensor, cell.signal))
        or (settled and outside and episode.likeliest != LIVE)
        or (episode.mean_odds > 0 and episode.length > SETTLED and context.zigzags(sensor))
        or contradicted
    ):
        return CERTAIN / 2
    least = episode.flat_odds if sensor.run.length >= episode.length - 1 else -CERTAIN
    if episode.first == 0 and flats.is_contradicted_zero(sensor):
        least = max(least, 1.0)
    stays = abs(episode.departure - episode.jump) < abs(episode.jump) / 2
    if stays and episode.test != Test.RAMP.value:
        faded = ONSET_FADING * math.log(2 * episode.length) + ONSET_WEAR * episode.length
        least = max(least, episode.onset_odds - faded)
    return least
