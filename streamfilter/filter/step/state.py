"""What the step remembers, as NumPy records. All that a sensor holds is in its own units.

Fixed shapes give the compiler fixed strides, and a record is passed as one pointer.
"""

from typing import Any

import numpy as np

Record = Any  # one element of a structured array
Records = Any  # a structured array

WIDTH = 40  # the most sensors in a group
REGIMES = 5
DOF = 5  # of every Student component; whole, so that a density needs no logarithm
LAGS = 4  # regressors from each sensor's past
GUESSES = 5  # ways to estimate a sensor that is out
AGES = 8  # outages of 1, 2, up to 4, up to 8 ... records
GHOSTS = 5
RESTS = 8
SIZES = 18  # bins of a tally, two to an octave
TRAIL, TRAIL_STRIDE = 48, 8
HINDSIGHT = TRAIL * TRAIL_STRIDE  # how many rows of the window may still be corrected
BINS = 32
SHAPES = 6
KINDS = 4  # of confirmed fault
SCORES = 72
QUESTIONS, CLUES, HIDDEN, INNER = 5, 96, 32, 16

REAL, WHOLE = np.float64, np.int64


def _record(reals: str = "", wholes: str = "", **nested: Any) -> np.dtype:
    fields = [(name, REAL) for name in reals.split()] + [(name, WHOLE) for name in wholes.split()]
    return np.dtype([*fields, *nested.items()], align=True)


PAST = _record("last before quick slow")  # two lags and two moving averages
ANCHOR = _record("value residual standing")  # the last good reading, and the level model's error
GHOST = _record(wholes="alive", error=PAST, anchor=ANCHOR)
BLEND = _record(
    "count miss reach",  # rehearsals, their mean error, and its 95% quantile in model scales
    weights=(REAL, GUESSES),
    moments=(REAL, (GUESSES, GUESSES)),
)
REST = _record("value visits stuck longest")  # a value at which the sensor has dwelt
SHAPE = _record("weight size error size_var cross error_var")  # one account of a fault
EPISODE = _record(
    "odds mean_odds estimate bias noise "  # what is believed of the fault
    "first_odds first_size first_step first_company "  # how it began
    "last_gap mean_gap snap upset support roughness",  # how it has gone
    "open question length readings repairs stuck cause",
    shapes=(SHAPE, SHAPES),
)
CELL = _record(  # one sensor in the present record
    "reading origin fast level guess scale jump oddness odds "  # the predictions, and the doubts
    "value low high learned other",  # what goes out, and what goes into the window
    "cause out blamed deserted flag state",
)
SENSOR = _record(
    "floor ceiling "  # declared
    "raw step low high resolution code rises falls changes run_step run_residual "  # the rules'
    "centre sigma usual_low usual_high watch_centre watch_spread "  # set at each fit
    "volatility usual_scale smooth_value smooth_level level_miss excursion seen jump_size "
    "watched strain",
    "codes_from codes_to readings distinct fractional run silence "
    "role trusted age since_jump away_for",
    cell=CELL,
    past=PAST,
    anchor=ANCHOR,
    own=(REAL, LAGS),  # how its own past moves its fast prediction
    episode=EPISODE,
    ghosts=(GHOST, GHOSTS),
    blends=(BLEND, AGES),
    rests=(REST, RESTS),
    faults=(REAL, KINDS),  # its own part of the stream's
    runs=(REAL, SIZES),  # tallies: of natural runs, of real jumps, and of all jumps
    jumps=(REAL, SIZES),
    all_jumps=(REAL, SIZES),
    density=(REAL, BINS),
    trail=(REAL, (2, TRAIL)),
)

MIXTURE = _record(
    heights=(REAL, REGIMES),  # each weight over the root of its determinant
    means=(REAL, (REGIMES, WIDTH)),
    diagonals=(REAL, (REGIMES, WIDTH)),
    precisions=(REAL, (REGIMES, WIDTH, WIDTH)),
)
GROUP = _record(
    wholes="size regimes",
    members=(WHOLE, WIDTH),
    intercepts=(REAL, WIDTH),
    forecast_scales=(REAL, WIDTH),
    slopes=(REAL, (WIDTH, LAGS * WIDTH)),
    kinship=(REAL, (WIDTH, WIDTH)),
    level=MIXTURE,
    fast=MIXTURE,
)
STREAM = _record(
    "alarm_rate fault_unit",
    "rows model modelled repair event_age unrest eventful asked",
    faults=(REAL, KINDS),  # recently confirmed, for each sensor and thousand records
    scores=(REAL, SCORES),
)
GATE = _record(
    first=(np.float32, (HIDDEN, CLUES)),
    first_bias=(np.float32, HIDDEN),
    second=(np.float32, (INNER, HIDDEN)),
    second_bias=(np.float32, INNER),
    last=(np.float32, (2, INNER)),
    last_bias=(np.float32, 2),
)

# Scratch space, which holds nothing from one record to the next.
VIEW = _record(
    wholes="dropped",
    point=(REAL, WIDTH),
    out=(REAL, WIDTH),
    distance=(REAL, REGIMES),
    height=(REAL, REGIMES),
    residual=(REAL, (REGIMES, WIDTH)),
    pull=(REAL, (REGIMES, WIDTH)),
    diagonal=(REAL, (REGIMES, WIDTH)),
    weight=(REAL, (REGIMES, WIDTH)),
    pivots=(REAL, (WIDTH, REGIMES)),
    columns=(REAL, (WIDTH, REGIMES, WIDTH)),
    total=(REAL, WIDTH),
    mean=(REAL, WIDTH),
    scale=(REAL, WIDTH),
    spread=(REAL, WIDTH),
)
RAMP = _record("size base misfit start_value start_residual", "length")
WORK = _record(
    "now before company oddness strain innocence",
    "regime repaired doubted",
    level=VIEW,
    fast=VIEW,
    regressors=(REAL, LAGS * WIDTH),
    guesses=(REAL, GUESSES),
    ramp=RAMP,
    clues=(np.float32, CLUES),
    hidden=(np.float32, HIDDEN),
    inner=(np.float32, INNER),
)

# How a cell of the window came about.
GOOD, FAULTY, ABSENT = 0, 1, 2
# The questions put to the gates. The first four also name the kinds of confirmed fault.
JUMP, ONGOING, CREEP, FLAT, DRIFTING = range(QUESTIONS)
