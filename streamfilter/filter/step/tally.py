"""How often something at least this large has happened. Bins start at 1, two to an octave."""

import math

from streamfilter.base.arrays import Floats
from streamfilter.base.jit import part
from streamfilter.filter.step.state import SIZES


@part
def count(tally: Floats, size: float, weight: float) -> None:
    for n in range(_bin(size) + 1):
        tally[n] += weight


@part
def as_large(tally: Floats, size: float) -> float:
    return tally[max(_bin(size), 0)]


@part
def _bin(size: float) -> int:
    return min(int(2 * math.log2(size)), SIZES - 1) if size >= 1 else -1
