"""What a mixture says of rows with missing values: the E-step, and the scores that it yields."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from streamfilter.base.arrays import Floats
from streamfilter.models.expectation_kernels import LANES, expect, lay_out

Parameters = tuple[Floats, Floats, Floats, Floats]  # a `Mixture`: weights, means, scales, dof


class Blocks:
    """Rows laid out for the kernel: grouped by how many cells they lack, `LANES` to a block.

    A group's last block is filled up with weightless copies of its last row.
    """

    def __init__(self, rows: Floats, weights: Floats | None = None) -> None:
        lacks = np.einsum("ij->i", np.isnan(rows), dtype=np.uint16)
        counts = np.bincount(lacks)
        counts = counts[counts > 0]
        order = np.argsort(lacks, kind="stable")
        copies = np.ones(len(rows), np.intp)
        copies[counts.cumsum() - 1] += -counts % LANES

        self.source = order.repeat(copies).reshape(-1, LANES)  # the row in each lane
        self.place = np.empty_like(order)  # the lane of each row
        self.place[order] = copies.cumsum() - copies
        self.weights = np.zeros(self.source.shape)
        self.weights.ravel()[self.place] = 1.0 if weights is None else weights
        self.lacking = lacks[self.source[:, 0]].astype(np.int64)
        self.values = np.empty((len(self.source), rows.shape[1], LANES))
        self.holes = np.zeros((len(self.source), self.lacking.max(initial=0), LANES), np.uint16)
        lay_out(np.require(rows, float, ["C", "W"]), self.source, self.values, self.holes)

    def by_row(self, lanes: Floats) -> Floats:
        """Results by [block, lane], back in the order of the rows."""
        return lanes.reshape(-1, *lanes.shape[2:]).take(self.place, axis=0)


class Scores(NamedTuple):
    """Each row judged by its observed cells alone."""

    log_density: Floats  # [n]
    responsibilities: Floats  # [n, k]
    distances: Floats  # [n, k], squared Mahalanobis


class Moments(NamedTuple):
    """All that the M-step needs; `expect` defines the sums."""

    log_likelihood: float  # for a row of weight 1, on average
    moments: Floats  # [k, d + 1, d + 1]
    masses: Floats  # [k, cells lacking]
    tails: Floats  # [k]


def score(mixture: Parameters, rows: Floats) -> Scores:
    """Densities and responsibilities. NaN is a missing value, and is integrated out."""
    blocks = Blocks(rows)
    shares, distances = np.empty((2, *blocks.source.shape, len(mixture[0])))
    log_density = _expect(mixture, blocks, shares=shares, distances=distances)
    return Scores(*map(blocks.by_row, (log_density, shares, distances)))


def impute(mixtures: Sequence[Parameters], rows: Floats) -> Floats:
    """A copy, each NaN replaced by the mixtures' mean expectation given the rest of its row."""
    filled = np.array(rows, float, order="C")
    gappy = np.flatnonzero(np.isnan(np.einsum("ij->i", filled)))
    if not len(gappy):
        return filled
    blocks = Blocks(filled[gappy])
    completed = np.zeros(blocks.holes.shape)
    for each in mixtures:
        _expect(each, blocks, completed=completed)
    block, hole = np.nonzero(np.arange(blocks.holes.shape[1]) < blocks.lacking[:, None])
    real = blocks.weights[block] > 0
    cells = gappy[blocks.source[block]] * rows.shape[1] + blocks.holes[block, hole]
    filled.ravel()[cells[real]] = completed[block, hole][real] / len(mixtures)
    return filled


def e_step(mixture: Parameters, blocks: Blocks) -> Moments:
    k, d = mixture[1].shape
    sums = np.zeros((k, d + 1, d + 1)), np.zeros((k, blocks.holes.shape[1] + 1)), np.zeros(k)
    log_density = _expect(mixture, blocks, sums=sums)
    return Moments(float((log_density * blocks.weights).sum() / blocks.weights.sum()), *sums)


def log_normaliser(dof: Floats, dimensions: Floats) -> Floats:
    """The log density at the centre of a Student distribution of unit scale (section 2.3)."""
    half = np.where(np.isinf(dof), 1.0, dof / 2)
    excess = gammaln(half + dimensions / 2) - gammaln(half) - dimensions / 2 * np.log(half)
    return np.where(np.isinf(dof), 0.0, excess) - dimensions / 2 * np.log(2 * np.pi)


_SKIP = np.empty((0, 0, 0))


def _expect(
    mixture: Parameters,
    blocks: Blocks,
    shares: Floats = _SKIP,
    distances: Floats = _SKIP,
    completed: Floats = _SKIP,
    sums: tuple[Floats, Floats, Floats] = (_SKIP, np.empty((0, 0)), np.empty(0)),
) -> Floats:
    """Run the kernel for the outputs that are given, and return the log densities."""
    weights, means, scales, dof = (np.require(part, float, ["C", "W"]) for part in mixture)
    roots = np.linalg.cholesky(scales)
    whiteners = np.linalg.inv(roots)
    precisions = whiteners.swapaxes(1, 2) @ whiteners
    observed = means.shape[1] - np.arange(blocks.holes.shape[1] + 1.0)
    with np.errstate(divide="ignore"):
        heights = np.log(weights) - np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
    log_norms = heights[:, None] + log_normaliser(dof[:, None], observed)
    log_density = np.empty(blocks.source.shape)
    rows = blocks.values, blocks.holes, blocks.lacking, blocks.weights
    model = means, precisions, dof, log_norms
    expect(*rows, *model, log_density, shares, distances, completed, *sums)
    return log_density
