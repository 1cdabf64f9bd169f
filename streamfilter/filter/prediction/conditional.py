"""Each sensor's distribution given all the others that are trusted, under a Student mixture.

A view holds one record under one mixture. With P a precision and r the residual, it keeps the pull
P r, the diagonal of P and the distance r'P r. Sweeping a sensor out of those integrates it out.
"""

import math
from typing import Annotated

from streamfilter.base.arrays import Floats
from streamfilter.base.jit import inline
from streamfilter.base.records import Record
from streamfilter.filter.state import DOF, REGIMES, WIDTH, Components

FARTHEST = 1e9  # keeps a power of the distance above underflow


class View(Record):
    dropped: int
    point: Annotated[Floats, WIDTH]
    out: Annotated[Floats, WIDTH]
    distance: Annotated[Floats, REGIMES]
    height: Annotated[Floats, REGIMES]
    residual: Annotated[Floats, (REGIMES, WIDTH)]
    pull: Annotated[Floats, (REGIMES, WIDTH)]
    diagonals: Annotated[Floats, (REGIMES, WIDTH)]
    weight: Annotated[Floats, (REGIMES, WIDTH)]
    pivots: Annotated[Floats, (WIDTH, REGIMES)]
    columns: Annotated[Floats, (WIDTH, REGIMES, WIDTH)]
    total: Annotated[Floats, WIDTH]
    expected: Annotated[Floats, WIDTH]
    scale: Annotated[Floats, WIDTH]
    spread: Annotated[Floats, WIDTH]


@inline
def begin(view: View, mixture: Components, size: int, regimes: int) -> None:
    """Start from `view.point`, with every sensor in."""
    view.dropped = 0
    for i in range(size):
        view.out[i] = 0.0
    for k in range(regimes):
        for i in range(size):
            view.residual[k, i] = view.point[i] - mixture.means[k, i]
            view.diagonals[k, i] = mixture.diagonals[k, i]
        distance = 0.0
        for i in range(size):
            pull = 0.0
            for j in range(size):
                pull += mixture.precisions[k, i, j] * view.residual[k, j]
            view.pull[k, i] = pull
            distance += pull * view.residual[k, i]
        view.distance[k], view.height[k] = distance, mixture.heights[k]


@inline
def drop(view: View, mixture: Components, size: int, regimes: int, sensor: int) -> None:
    """Sweep one sensor out. The swept precision stays implicit, as P less one c c' a sweep."""
    n = view.dropped
    for k in range(regimes):
        for i in range(size):
            view.columns[n, k, i] = mixture.precisions[k, sensor, i]
        for earlier in range(n):
            share = view.columns[earlier, k, sensor] * view.pivots[earlier, k]
            for i in range(size):
                view.columns[n, k, i] -= share * view.columns[earlier, k, i]
        inverse = view.pivots[n, k] = 1.0 / view.columns[n, k, sensor]
        view.columns[n, k, sensor] -= 1.0  # so that the same update serves the pivot's own row
        shift = view.pull[k, sensor] * inverse
        view.distance[k] -= shift * view.pull[k, sensor]
        view.height[k] *= math.sqrt(inverse)
        for i in range(size):
            column = view.columns[n, k, i]
            view.pull[k, i] -= shift * column
            view.diagonals[k, i] -= inverse * column * column
        view.diagonals[k, sensor] = -inverse
    view.out[sensor] = 1.0
    view.dropped += 1


@inline
def expect(view: View, prior: View, size: int, regimes: int, informed: float) -> None:
    """Each sensor's `expected` value, `scale` and `spread`, which is wider as the others fit ill.

    This is theorem 2.1 of Volkov et al. If `informed`, the regimes' weights in `prior` count half.
    """
    power = DOF + size - view.dropped - 1
    for i in range(size):
        view.total[i] = 1e-300
        view.expected[i] = view.scale[i] = view.spread[i] = 0.0
    for k in range(regimes):
        distance, height = view.distance[k], view.height[k]
        for i in range(size):
            out, pull = view.out[i] > 0.0, view.pull[k, i]
            variance = -view.diagonals[k, i] if out else 1.0 / view.diagonals[k, i]
            shift = pull if out else pull * variance
            others = distance if out else distance - pull * shift
            stretch = 1.0 + min(max(others, 0.0), FARTHEST) * (1.0 / DOF)
            root = 1.0 / math.sqrt(stretch)
            scale = math.sqrt(variance)
            weight = height * (root if out else scale) * _power(root, power)
            weight *= math.sqrt(prior.weight[k, i] / prior.total[i]) if informed else 1.0
            view.weight[k, i] = weight
            view.total[i] += weight
            view.expected[i] += weight * shift
            view.scale[i] += weight * scale
            view.spread[i] += weight * scale * stretch * root
    narrowing = math.sqrt(DOF / max(power, DOF))
    for i in range(size):
        share = 1.0 / view.total[i]
        view.expected[i] = view.point[i] - view.expected[i] * share
        view.scale[i] = view.scale[i] * share + 1e-9
        view.spread[i] = view.spread[i] * share * narrowing + 1e-9


@inline
def likeliest(view: View, size: int, regimes: int) -> int:
    """The regime that best explains the sensors that are in."""
    best, top = 0, -1.0
    for k in range(regimes):
        root = 1.0 / math.sqrt(1.0 + min(max(view.distance[k], 0.0), FARTHEST) / DOF)
        density = view.height[k] * _power(root, DOF + size - view.dropped)
        if density > top:
            best, top = k, density
    return best


@inline
def _power(base: float, exponent: int) -> float:
    """For exponents below 64, without a branch, so that the loop around it vectorises."""
    result = 1.0
    for bit in range(6):
        result *= base if exponent >> bit & 1 else 1.0
        base *= base
    return result
