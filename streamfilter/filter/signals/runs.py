"""Runs of equal signals: how long they last in health, and the values at which a sensor rests."""

from streamfilter.base.jit import inline
from streamfilter.filter.signals import tails
from streamfilter.filter.state import RESTS, Cell, Kind, Run, Sensor, Test

DWELL = 3  # repeats that make a visit to a value
HABIT, LONG_DWELL = 1.5, 10  # the visits that make it a rest, and the repeats of the longest
OVERLONG, LEAST_OVERLONG = 5.0, 100.0  # times the longest, and records: no run is believed beyond
WORKING = 20  # changes, after which a doubted run counts as over
LONGEST_LESSON = 3  # times the longest tolerated: the most that such a run teaches
ROUND = 20.0  # a round number is a multiple of a power of ten over this, such as 70, 100 or 2.5
SMOOTH_ENTRY = 7.0  # the greatest surprisal of a step that reaches a limit smoothly


@inline
def observe(sensor: Sensor, cell: Cell, held: bool) -> None:
    """Lengthen the run, or learn from it as it ends. A held value says nothing either way."""
    run, signal, episode = sensor.run, sensor.signal, sensor.episode
    if cell.signal == signal.last and signal.readings > 1:
        run.length += not held
        if run.doubted.visits and run.doubted.value == cell.signal:  # a blip has not ended it
            run.length, run.doubted.visits = run.length + int(run.doubted.longest), 0
        return
    if run.doubted.visits:
        run.doubted.visits -= 1
        if not run.doubted.visits:
            learn(
                sensor,
                run.doubted.value,
                min(int(run.doubted.longest), LONGEST_LESSON * tolerated(run, run.doubted.value)),
            )
    if not (episode.open and (episode.test == Test.FLAT.value or episode.odds > 0)):
        learn(sensor, signal.last, run.length)
    run.length = run.explained = 0
    run.entry = run.contradicted = run.contradictions = run.widest = 0.0


@inline
def learn(sensor: Sensor, value: float, length: int) -> None:
    """Take the run that has just ended for a natural one."""
    run, signal = sensor.run, sensor.signal
    if length < DWELL or (signal.low < value < signal.high and not is_habit(run, value)):
        tails.count(run.lengths, length + 1.0, 1.0)
    if length >= DWELL:
        rest = run.rests[_entry_for(run, value)]
        rest.visits += 1
        rest.longest, rest.widest = max(rest.longest, length), max(rest.widest, run.widest)


@inline
def excuse(run: Run, value: float, length: int) -> None:
    """Take a doubted run for a natural one, once the sensor has gone on working."""
    run.doubted.value, run.doubted.longest, run.doubted.visits = value, length, WORKING


@inline
def tolerated(run: Run, value: float) -> int:
    """The most repeats of a value that can be believed."""
    found = find_rest(run, value)
    longest = max(run.rests[found].longest * (found >= 0), run.lengths.large)
    return int(max(OVERLONG * longest, LEAST_OVERLONG))


@inline
def surprisal(run: Run, length: int) -> float:
    """Of a run of this many repeats, away from the sensor's rests."""
    return tails.surprisal(run.lengths, length + 1.0) if length else 0.0


@inline
def find_rest(run: Run, value: float) -> int:
    for n in range(RESTS):
        if run.rests[n].value == value and run.rests[n].visits > 0:
            return n
    return -1


@inline
def is_habit(run: Run, value: float) -> bool:
    found = find_rest(run, value)
    return found >= 0 and run.rests[found].visits > HABIT and run.rests[found].longest >= LONG_DWELL


@inline
def has_set_points(sensor: Sensor) -> bool:
    """Whether the sensor has dwelt long anywhere but at zero."""
    found = False
    for n in range(RESTS):
        found |= sensor.run.rests[n].value != 0 and sensor.run.rests[n].longest >= LONG_DWELL
    return found


@inline
def is_saturated(sensor: Sensor, value: float) -> bool:
    """Whether the signal has risen smoothly to a round ceiling, as humidity does in fog."""
    smooth = sensor.run.entry < SMOOTH_ENTRY and sensor.signal.kind == Kind.LEVEL.value
    return value >= sensor.signal.high and value > 0 and smooth and _is_round(value)


@inline
def _is_round(value: float) -> bool:
    size, power = abs(value), 1.0
    while size > power:
        power *= 10
    while 0 < size * 10 <= power:
        power /= 10
    steps = size * ROUND / power
    return abs(steps - round(steps)) < 1e-9


@inline
def _entry_for(run: Run, value: float) -> int:
    """This value's entry, for which the least used one gives way."""
    found = find_rest(run, value)
    if found >= 0:
        return found
    found = 0
    for n in range(RESTS):
        rest, least = run.rests[n], run.rests[found]
        if rest.visits * rest.longest < least.visits * least.longest:
            found = n
    rest = run.rests[found]
    rest.value = value
    rest.visits = rest.longest = rest.widest = 0.0
    return found
