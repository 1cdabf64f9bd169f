"""A doubt opens an episode, in which the sensor predicts no other and teaches nothing.

It ends when the reading returns, or turns out to be real. `close` returns how many earlier rows
now look faulty or, if negative, good after all.
"""

from streamfilter.base.jit import inline
from streamfilter.filter.detection import context, jumps, ramps, shapes
from streamfilter.filter.detection.classifier import CERTAIN, probability
from streamfilter.filter.detection.shapes import OVER
from streamfilter.filter.prediction import blend
from streamfilter.filter.prediction.past import assign, effect, remember
from streamfilter.filter.prediction.tracking import local_scale, widen_range
from streamfilter.filter.signals import tails
from streamfilter.filter.state import Cell, Kind, Sensor, Stream, Test

OWN_NATURE = 0.1  # how much a fault that only this sensor has counts as its natural behaviour
JUMP_MEMORY = 100  # records, in which a believed jump gives way to one half its size


@inline
def begin(sensor: Sensor, cell: Cell, test: int, odds: float, length: int) -> None:
    """Open an episode that has lasted `length` records before this one."""
    episode = sensor.episode
    episode.unseen = length - episode.open * (episode.length - episode.unseen)
    episode.open, episode.test, episode.length = True, test, length
    episode.odds = episode.mean_odds = episode.onset_odds = episode.shift_odds = odds
    episode.first, episode.estimate = cell.signal, cell.guess
    episode.jump, episode.turbulence = cell.signal - cell.guess, 0.0
    episode.scaled_jump = abs(episode.jump) / local_scale(sensor, cell)
    episode.flat_odds, episode.confirmed, episode.broken = -CERTAIN, False, 0
    if test != Test.SPIKE.value:
        episode.absurd = episode.sharp = False
        episode.company = 0.0
    shapes.begin(sensor, cell, probability(odds))


@inline
def keep_raw_past(sensor: Sensor) -> None:
    """Before an episode opens: the past to go back to, should the signal turn out to be real."""
    if not sensor.episode.open:
        assign(sensor.episode.raw_past, sensor.track.past, 0.0)


@inline
def advance(sensor: Sensor, cell: Cell) -> None:
    episode = sensor.episode
    remember(episode.raw_past, cell.signal if cell.signal == cell.signal else episode.raw_past.last)
    episode.length += 1


@inline
def close(stream: Stream, sensor: Sensor, cell: Cell, fault: float) -> int:
    """Believe the reading again. `fault` is the chance that the episode was one."""
    episode, track, fit = sensor.episode, sensor.track, sensor.fit
    episode.open, episode.certainty, sensor.trail.odds = False, fault, -CERTAIN
    context.confirm(stream, sensor, episode.test, fault)
    if episode.test != Test.FLAT.value:
        jumped = episode.test != Test.RAMP.value
        sigmas = abs(episode.jump) / fit.sigma if jumped else context.USUAL_SIZE
        context.note_fault(stream, sigmas, episode.length, fault)
        if jumped:
            _learn_jump(stream, sensor, fault)
    if fault > 0.5:
        ramps.erase(sensor.trail, episode.length, track.anchor.standing)
        return episode.length
    cell.fast += effect(fit.own, episode.raw_past) - effect(fit.own, track.past)
    cell.guess, cell.error = cell.fast, blend.spread(sensor, 1)
    assign(track.past, episode.raw_past, 0.0)
    track.age, track.anchor.value = 0, episode.raw_past.last
    track.volatility = max(track.volatility, min(episode.turbulence, fit.sigma))
    blend.stop_backtests(sensor)
    widen_range(sensor, sensor.signal.last)
    return min(episode.unseen - episode.length, -1)


@inline
def _learn_jump(stream: Stream, sensor: Sensor, fault: float) -> None:
    episode, track, fit = sensor.episode, sensor.track, sensor.fit
    own = (sensor.faults[episode.test] + 1e-9) / (stream.faults[episode.test] + 1e-9)
    natural = 1 - fault + OWN_NATURE * own * fault
    tails.count(track.surprises, abs(episode.jump) / fit.unit, natural)
    tails.count(track.scaled_surprises, episode.scaled_jump, natural)
    if episode.accounts[OVER].weight < 0.5:
        if fault < 0.5:
            believe_jump(stream, sensor, episode.jump, episode.length)
    elif episode.length < jumps.BRIEF and context.is_rail(sensor, episode.first):
        outside = context.beyond(episode.first, fit.usual_low, fit.usual_high) > 0
        if outside and sensor.signal.kind != Kind.BURST.value:
            sensor.jump.rail, sensor.jump.rail_row = episode.first, stream.rows


@inline
def believe_jump(stream: Stream, sensor: Sensor, jump: float, age: int) -> None:
    """Remember it, in case a later one undoes it."""
    last = sensor.jump
    if abs(jump) > abs(last.accepted) / (1 + (stream.rows - last.accepted_row) / JUMP_MEMORY):
        last.accepted, last.accepted_row = jump, stream.rows - age
