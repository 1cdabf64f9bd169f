"""What the step remembers of a stream and of each sensor.

A sensor's *signal* is what the models see: its reading, a counter's increment, or an angle
unwrapped. Everything here is in the signal's own units, and ages are in records.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from streamfilter.base.arrays import Codes, Floats, Ints
from streamfilter.base.records import Record

WIDTH = 40  # the most sensors in a group
REGIMES = 5
DOF = 5  # of every Student component; whole, so that a density needs no logarithm
LAGS = 4  # regressors from each sensor's past
PREDICTORS = 6  # ways to estimate a sensor that is out
AGES = 8  # classes of outage: 1, 2, up to 4, up to 8 ... records
LONG_OUTAGE = 2 ** (AGES - 1)
BACKTESTS = 5
STATES = 8  # a sensor with more distinct values is no state
RESTS = 4
TAIL_BINS = 96
TRAIL = 48  # marks
STRIDES = (8, 64)  # records between the marks of each trail
HINDSIGHT = 512  # the latest rows of the window, which may still be corrected
DAY = 96  # slots
WEEK = 7 * DAY
ZIGZAG_CAP = 3.0  # in σ: a larger step counts as this
SCORE_BINS = 72
DENSITY_BINS = 12


class Kind(IntEnum):
    UNKNOWN = 0  # too few readings so far
    LEVEL = 1
    STATE = 2  # a constant, a switch or a few codes
    COUNTER = 3
    ANGLE = 4
    BURST = 5  # mostly at its floor, with showers of any height


class Mode(IntEnum):
    FLAG = 0
    REPAIR = 1
    RECONCILE = 2


class Origin(IntEnum):
    """How a cell of the window came about."""

    READ = 0
    FAULTY = 1
    ABSENT = 2


class Test(IntEnum):
    """What opens an episode, and so the kinds of fault whose rates are tracked."""

    SPIKE = 0
    STEP = 1
    RAMP = 2
    FLAT = 3


class Shape(IntEnum):
    """The accounts of a doubted reading."""

    LIVE = 0  # the signal, shifted or not
    NOISE = 1
    DEAD = 2
    DECIMAL = 3  # the signal, times a power of ten
    OVER = 4  # the fault has ended


class Declared(Record):
    """What the settings say."""

    floor: float
    ceiling: float
    first_code: int  # the sensor's stretch of the stream's list of sentinels
    last_code: int
    mode: int
    kind: int
    repair_records: float  # `max_repair`, of which one is infinite
    repair_seconds: float


class Signal(Record):
    """What the readings have shown, without any model."""

    kind: int
    readings: int
    reading: float  # the last that passed the rules, true or not
    last: float  # its signal
    step: float  # from the signal before
    zigzag: float  # the recent size of steps that are reversed at once
    silence: int
    low: float  # the range of believed signals
    high: float
    resolution: float
    fractional: int
    distinct: int
    states: Annotated[Floats, STATES]
    rises: float
    falls: float
    code: float  # the last common sentinel that was found
    period: float  # of an angle
    start: float  # where its circle is cut
    wraps: int  # of an angle, or resets of a counter
    total: float  # a counter's last believed reading
    total_age: int
    filled: float  # that total, with the increments estimated since


class Fit(Record):
    """What the last refit found."""

    modelled: int
    centre: float
    sigma: float
    unit: float  # a usual step at the first fit, in which the tails are binned
    usual_low: float
    usual_high: float
    density: Annotated[Floats, DENSITY_BINS]  # the shares of signals across that range
    floor_share: float  # of readings at the lowest value
    baseline: float  # where the smoothed signal raises no alarm
    baseline_spread: float
    own: Annotated[Floats, LAGS]  # how its own past moves its forecast
    cue: int  # 1 + the column beyond whose range below this sensor has never reported; or 0
    cue_low: float
    cue_high: float


class Past(Record):
    """Two lags and two moving averages."""

    last: float
    before: float
    quick: float
    slow: float


class Anchor(Record):
    """Where an outage starts from."""

    value: float  # the last believed signal
    residual: float  # the level model's error there
    standing: float  # and its moving average
    off_cycle: float  # the moving average of the cycle's error


class Backtest(Record):
    """A simulated outage."""

    running: int
    error: Past
    anchor: Anchor


class Blend(Record):
    """How to estimate at one age of outage, and how well that does."""

    count: float
    error: float  # mean absolute
    held_error: float  # that of holding the last signal
    reach: float  # half of a 95% interval, in the models' scales
    weights: Annotated[Floats, PREDICTORS]
    moments: Annotated[Floats, (PREDICTORS, PREDICTORS)]


class Cycle(Record):
    """The signal by time of day and of week. A slot that has never had one is NaN."""

    expected: float  # in the present slot
    total: float  # of the signals believed in it
    count: int
    slots: float  # that have passed in learning
    smoothed: float  # the recent error, for alarms
    blend: Blend
    daily: Annotated[NDArray[np.float32], DAY]
    latest: Annotated[NDArray[np.float32], DAY]
    weekly: Annotated[NDArray[np.float32], WEEK]


class Tail(Record):
    """A fading histogram of sizes, and a Pareto law for the largest."""

    counts: Annotated[NDArray[np.float32], TAIL_BINS]
    total: float
    knee: float  # the place in the histogram where that law takes over
    share: float  # of sizes beyond it
    decay: float  # of their log share, for each bin
    large: float  # the size at the knee


class Rest(Record):
    """A value at which the sensor has dwelt."""

    value: float
    visits: float
    longest: float
    widest: float  # of the level model's errors there


class Run(Record):
    """The present run of equal signals, and what earlier ones were like."""

    length: int  # repeats so far
    anchor: Anchor  # as it began
    entry: float  # the surprisal of the jump that began it
    explained: int  # the process moved as it began
    contradicted: float  # records in which other sensors put it elsewhere
    contradictions: float  # the same, counting only those beyond a rest's widest
    widest: float  # of the level model's errors in it
    doubted: Rest  # the last run that was doubted and may have been a rest; `visits` counts down
    lengths: Tail
    rests: Annotated[Sequence[Rest], RESTS]


class Jump(Record):
    """The sensor's latest jumps."""

    row: int  # when the last one, or an episode, began
    surprisal: float
    in_steps: float
    accepted: float  # the last jump that stayed, and was believed
    accepted_row: int
    rail: float  # the last spike beyond the usual range
    rail_row: int


class Trail(Record):
    """The smoothed signal and level prediction, now and at earlier marks."""

    value: float
    level: float
    odds: float  # of a drift, when last tested
    widest: float  # of their past differences
    values: Annotated[Floats, (len(STRIDES), TRAIL)]
    levels: Annotated[Floats, (len(STRIDES), TRAIL)]


class Track(Record):
    """What the step learns from believed signals."""

    age: int  # of the last one
    seen: float  # their fading count
    past: Past
    anchor: Anchor
    volatility: float  # the recent mean surprise
    usual_zigzag: float
    peak_zigzag: float
    usual_scale: float  # of the models
    level_error: float
    surprises: Tail  # against the forecast
    scaled_surprises: Tail  # the same, over the local scale
    residuals: Tail  # against the level model
    backtests: Annotated[Sequence[Backtest], BACKTESTS]
    blends: Annotated[Sequence[Blend], AGES]


class Account(Record):
    """One `Shape` of an episode."""

    weight: float
    value: float  # its bias, its mean departure, its dead value or its factor
    scale: float  # of its recent errors
    count: float
    past: Past  # of the true signal, if this account holds


class Episode(Record):
    """A stretch in which the sensor is doubted, and predicts no other."""

    open: int
    test: int
    length: int
    broken: int  # readings in it that gave the fault away
    unseen: int  # records of it that had passed when it opened
    odds: float  # log odds that the reading is faulty now
    mean_odds: float
    certainty: float  # once it is closed: the chance that it was a fault
    onset_odds: float
    shift_odds: float  # that a live signal is off
    jump: float
    scaled_jump: float
    turbulence: float  # the size of the raw signal's surprises
    flat_odds: float  # of a run that began with it
    sharp: int  # it began far beyond the recent steps, and is brief so far
    confirmed: int  # by an operator
    first: float  # its first signal
    absurd: int  # the signal has leapt to where no process goes
    snap: float  # the surprisal of the step that may have ended it
    mobility: float  # how far the healthy signal commonly moves
    company: float
    precision: float  # of the bias
    departure: float  # the moving average of the signal less its estimate
    misfit: float  # and of that less the bias
    likeliest: int  # the `Shape` of fault
    estimate: float
    raw_past: Past
    accounts: Annotated[Sequence[Account], len(Shape)]


class Cell(Record):
    """One sensor in the present record."""

    reading: float
    signal: float  # NaN unless it is to be judged
    bound: int  # -1 or +1 if the signal is only a bound
    out: int  # it predicts no other
    isolated: int  # because it fits ill
    forecast: float  # from the past alone
    fast: float  # given the other sensors too
    level: float  # from the other sensors alone
    guess: float  # the blend of predictors for its outage
    error: float  # its standard error
    scale: float  # the models' joint one
    level_scale: float
    fast_z: float
    forecast_z: float
    score: float  # the largest z
    cleaned: float  # the signal or its estimate
    origin: int
    value: float  # from here on, what goes out, in the reading's units
    estimate: float
    low: float
    high: float
    flag: int
    cause: int


class Sensor(Record):
    cell: Cell
    declared: Declared
    signal: Signal
    fit: Fit
    track: Track
    run: Run
    jump: Jump
    trail: Trail
    episode: Episode
    faults: Annotated[Floats, len(Test)]  # its own part of the stream's
    smoothed: float  # the cleaned signal, for alarms
    baseline_z: float
    trusted_until: int  # neither tested nor alarmed on
    settling_until: int  # not tested, while the models learn its new level
    believed_at: float  # the time of the last believed signal
    cycle: Cycle


class Components(Record):
    """A Student mixture, laid out for conditioning."""

    heights: Annotated[Floats, REGIMES]  # each weight over the root of its determinant
    means: Annotated[Floats, (REGIMES, WIDTH)]
    diagonals: Annotated[Floats, (REGIMES, WIDTH)]
    precisions: Annotated[Floats, (REGIMES, WIDTH, WIDTH)]


class Group(Record):
    """The model of some related sensors, in σ from each one's centre."""

    width: int
    regimes: int
    members: Annotated[Ints, WIDTH]
    intercepts: Annotated[Floats, WIDTH]
    forecast_scales: Annotated[Floats, WIDTH]
    slopes: Annotated[Floats, (WIDTH, LAGS * WIDTH)]
    correlations: Annotated[Floats, (WIDTH, WIDTH)]
    redundant: Annotated[Codes, (WIDTH, WIDTH)]  # they measure nearly the same thing
    level: Components
    fast: Components


class Clock(Record):
    """Times are in seconds since 1970, and NaN where unknown."""

    now: float  # of the newest live record
    before: float  # of the last one before a pause
    since_pause: int  # records
    period: float  # the usual step
    late: int  # records in a row
    slot: int
    shift: int  # slots, by which changes of the clock have moved the cycles
    compared: float  # slots, over which `errors` are summed
    errors: Annotated[Floats, 3]  # of the daily profiles: an hour earlier, as they are, and later


class Stream(Record):
    alarm_rate: float
    rows: int
    model: int  # how many it has used
    modelled: int  # sensors
    clock: Clock
    status: int  # of the present record, as are the next two
    p_value: float
    regime: int
    event_age: int
    startled: int  # records left in which another sudden alarm makes an event
    unrest: int  # records left before an event counts as over
    faults: Annotated[Floats, len(Test)]  # fading counts
    fault_size: float  # the mean log size of confirmed jumps, in σ, less that of a usual fault
    fault_length: float  # the same for the length of lasting faults
    scores: Annotated[Floats, SCORE_BINS]
