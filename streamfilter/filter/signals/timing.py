"""What a record's time stamp says: how many records were missed before it, or that it is late."""

from streamfilter.base.jit import inline
from streamfilter.filter.state import Clock

PAUSE = 2.5  # usual steps, beyond which records count as missed; as far back, a record is late
HOUR = 3600.0  # seconds by which a wall clock goes back
RESTART = 500  # late records in a row, after which they are the live stream
STRAY = 10  # so few records far ahead, after which the clock goes on as before, were wrong
ADAPTING = 1.1  # the most that one step changes the usual one
LATE = -1


@inline
def advance(clock: Clock, time: float) -> int:
    """Returns the records missed before this one, or LATE. One without a time is next in line."""
    step, slack = time - clock.now, PAUSE * clock.period
    if step < -slack and clock.period:
        stray = clock.since_pause < STRAY and 0 < time - clock.before <= STRAY * slack
        if not (stray or abs(step + HOUR) <= slack or clock.late >= RESTART):
            clock.late += 1
            return LATE
    clock.late = 0
    clock.since_pause = 0 if step > slack else clock.since_pause + 1
    if step > slack:
        clock.before = clock.now
    if time == time:
        clock.now = time
    if not step > 0:
        return 0
    period = clock.period or step
    clock.period = min(max(step, period / ADAPTING), period * ADAPTING)
    return int(min(step / period, 1e9) - 0.5) if step > PAUSE * period else 0
