"""The E-step of a Student mixture, on blocks of rows that lack the same number of cells.

A block is stored as [column, lane], a lane for each row, so that inner loops run along the lanes
and vectorise: even the small solves for the missing cells, which are done side by side.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamfilter.base.arrays import Floats, Ints
from streamfilter.base.jit import kernel, summing_kernel

Holes = NDArray[np.uint16]  # unsigned, which spares a test for negative indices
LANES = 64
NEGLIGIBLE = -40.0  # a log responsibility that rounding would lose anyway
LARGEST = 1e100  # readings are clipped here, so that their squares stay finite


@kernel
def lay_out(rows: Floats, source: Ints, blocks: Floats, holes: Holes) -> None:
    """Copy row `source[n, lane]` into each lane, and list the columns where it has NaN."""
    for n in range(len(blocks)):
        for i in range(LANES):
            row, m = source[n, i], 0
            for a in range(rows.shape[1]):
                x = rows[row, a]
                blocks[n, a, i] = LARGEST if x > LARGEST else -LARGEST if x < -LARGEST else x
                if x != x:
                    holes[n, m, i] = a
                    m += 1


@kernel
def _lanes(count: int) -> Floats:
    """Zeros of shape [count, LANES] that start on a cache line, which vector loads repay."""
    memory = np.zeros(count * LANES + 8)
    first = -(np.int64(memory.ctypes.data) // 8) % 8
    return memory[first : first + count * LANES].reshape(count, LANES)


@summing_kernel
def _add_scatter(vectors: Floats, weights: Floats, out: Floats) -> None:
    """Add Σ weight v v' to the lower triangle of `out`, four sums at a time."""
    for a in range(len(out)):
        for b in range(0, a + 1, 4):
            p = q = r = s = 0.0
            for i in range(LANES):
                weighted = weights[i] * vectors[a, i]
                p += weighted * vectors[b, i]
                q += weighted * vectors[b + 1, i]
                r += weighted * vectors[b + 2, i]
                s += weighted * vectors[b + 3, i]
            out[a, b] += p
            out[a, min(b + 1, a)] += q if b + 1 <= a else 0.0
            out[a, min(b + 2, a)] += r if b + 2 <= a else 0.0
            out[a, min(b + 3, a)] += s if b + 3 <= a else 0.0


@summing_kernel
def _sweep(table: Floats, m: int, log_det: Floats, spare: Floats) -> None:
    """Sweep the first m pivots of each lane's [[A, ·], [g, q]], held as a lower triangle.

    It becomes [[-A⁻¹, ·], [A⁻¹g, q - g'A⁻¹g]], and log |A| is added to `log_det`.
    """
    product, inverse = m + 1, m + 2  # rows of `spare`, after a copy of the pivot's column
    for i in range(LANES):
        spare[product, i] = 1.0
    for p in range(m):
        for a in range(m + 1):
            high, low = max(a, p), min(a, p)
            for i in range(LANES):
                spare[a, i] = table[high, low, i]
        for i in range(LANES):
            spare[inverse, i] = 1.0 / spare[p, i]
            spare[product, i] *= spare[p, i]
        for a in range(m + 1):
            for b in range(a + 1):
                if a != p and b != p:
                    for i in range(LANES):
                        table[a, b, i] -= spare[a, i] * spare[b, i] * spare[inverse, i]
            high, low = max(a, p), min(a, p)
            for i in range(LANES):
                table[high, low, i] = (-1.0 if a == p else spare[a, i]) * spare[inverse, i]
        if p % 8 == 7 or p == m - 1:  # few logarithms, and no overflow
            for i in range(LANES):
                log_det[i] += math.log(spare[product, i])
                spare[product, i] = 1.0


@summing_kernel
def expect(
    blocks: Floats,
    holes: Holes,
    lacking: Ints,
    row_weights: Floats,
    means: Floats,
    precisions: Floats,
    dof: Floats,
    log_norms: Floats,
    log_density: Floats,
    shares: Floats,
    distances: Floats,
    completed: Floats,
    moments: Floats,
    masses: Floats,
    tails: Floats,
) -> None:
    """Condition every component on every row's observed cells (Volkov et al. 2020, theorem 2.1).

    Rows of block n lack `lacking[n]` cells, in the columns `holes[n, :, lane]`. `log_norms[j, m]`
    is the log of component j's weight and normalising constant for a row that lacks m cells.

    `log_density` is always written. The other outputs are skipped where they are empty:
    - for each row, `shares` (responsibilities w) and `distances` (squared, φ);
    - for each row, `completed`, to which the conditional expectations are added;
    - for each component, with r the completed residual and u = (ν + observed) / (ν + φ):
      `moments` Σ w E[u (r, 1)(r, 1)'] in the lower triangle, `masses[j, m]` Σ w, and
      `tails` Σ w (log(1 + φ/ν) + u).
    """
    k, d = means.shape
    most = holes.shape[1]
    residual = _lanes(k * (d + 4)).reshape(k, d + 4, LANES)  # then a 1, and 0 to fill four terms
    for j in range(k):
        for i in range(LANES):
            residual[j, d, i] = 1.0
    table = _lanes(k * (most + 1) ** 2).reshape(k, most + 1, most + 1, LANES)
    share, stretch, trust = _lanes(k), _lanes(k), _lanes(k)
    work, spare = _lanes(d), _lanes(most + 3)
    log_det, top, total = np.empty(LANES), np.empty(LANES), np.empty(LANES)

    for n in range(len(blocks)):
        m = lacking[n]
        for i in range(LANES):
            top[i], total[i] = -np.inf, 0.0
        for j in range(k):
            # The residual with zeros in its holes, and the precision P's pull on it.
            for a in range(d):
                centre = means[j, a]
                for i in range(LANES):
                    r = blocks[n, a, i] - centre
                    residual[j, a, i] = r if r == r else 0.0
            np.dot(precisions[j], residual[j][:d], work)
            for i in range(LANES):
                table[j, m, m, i] = log_det[i] = 0.0
            for a in range(d):
                for i in range(LANES):
                    table[j, m, m, i] += residual[j, a, i] * work[a, i]

            # Sweeping P_mm leaves the holes' scale, their means and the observed cells' distance.
            for a in range(m):
                for b in range(a + 1):
                    for i in range(LANES):
                        table[j, a, b, i] = precisions[j, holes[n, a, i], holes[n, b, i]]
                for i in range(LANES):
                    table[j, m, a, i] = work[holes[n, a, i], i]
            _sweep(table[j], m, log_det, spare)
            for a in range(m):
                for i in range(LANES):
                    residual[j, holes[n, a, i], i] = -table[j, m, a, i]

            nu, log_norm = dof[j], log_norms[j, m]
            for i in range(LANES):
                phi = max(table[j, m, m, i], 0.0)
                stretch[j, i] = math.log(1.0 + phi / nu)
                trust[j, i] = (1.0 + (d - m) / nu) / (1.0 + phi / nu)
                fall = (nu + d - m) * stretch[j, i] if nu < np.inf else phi
                share[j, i] = log_norm - 0.5 * (log_det[i] + fall)
                top[i] = max(top[i], share[j, i])
                if len(distances):
                    distances[n, i, j] = phi

        for j in range(k):
            for i in range(LANES):
                gap = share[j, i] - top[i]
                share[j, i] = math.exp(gap) if gap > NEGLIGIBLE else 0.0
                total[i] += share[j, i]
        for i in range(LANES):
            log_density[n, i] = top[i] + math.log(total[i])
            total[i] = row_weights[n, i] / total[i]

        for j in range(k):
            mass = tail = 0.0
            for i in range(LANES):
                share[j, i] *= total[i]
                mass += share[j, i]
                tail += share[j, i] * (stretch[j, i] + trust[j, i])
                trust[j, i] *= share[j, i]
            if len(shares):
                for i in range(LANES):
                    shares[n, i, j] = share[j, i]
            if len(completed):
                for a in range(m):
                    for i in range(LANES):
                        hole = holes[n, a, i]
                        completed[n, a, i] += share[j, i] * (means[j, hole] + residual[j, hole, i])
            if not len(moments) or mass == 0.0:
                continue
            masses[j, m] += mass
            tails[j] += tail
            _add_scatter(residual[j], trust[j], moments[j])
            for a in range(m):
                for b in range(a + 1):
                    for i in range(LANES):
                        unknown = share[j, i] * table[j, a, b, i]
                        moments[j, holes[n, a, i], holes[n, b, i]] -= unknown
