"""A group of related sensors in words: its regimes, their tails, and what predicts each sensor."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from streamfilter.analysis import plots
from streamfilter.analysis.document import Block, Heading, Picture, Table
from streamfilter.base.arrays import Floats
from streamfilter.base.words import listed, percent
from streamfilter.models import em
from streamfilter.models.expectation import score
from streamfilter.models.formula import digits_for, figure
from streamfilter.models.inputs import quantiles
from streamfilter.models.local import best_predictors, rules
from streamfilter.models.mixture import Mixture

APART = 1.0  # spreads from the other regimes, to count as a trait
MOST_NAMED, MOST_DRAWN = 3, 5


class GroupDescription:
    """A mixture with the names of its sensors and their recent rows."""

    def __init__(self, names: Sequence[str], mixture: Mixture, rows: Floats) -> None:
        self.names, self.mixture, self.rows = names, mixture, rows
        self.labels = score(mixture, rows).responsibilities.argmax(axis=1)
        self.count = len(mixture.weights)
        self.resting = [self._resting(j) for j in range(self.count)]
        self.dof = _measured_dof(mixture, rows)
        self.extremes = quantiles(rows, [0.0, 1.0])
        # How far each regime lies from each other, and from all, in each sensor, in spreads.
        weights, means = mixture.weights, mixture.means
        self.gaps = (means[:, None] - means) / _usual_spread(mixture)
        self.contrasts = weights @ np.abs(self.gaps) / (1 - weights[:, None] + 1e-12)

    def describe(self, sensor: str | None = None) -> Iterator[Block]:
        """Each regime, commonest first, with a line for one sensor or for all."""
        listed_sensors = [self.names.index(sensor)] if sensor else range(len(self.names))
        header = "sensor", "usual", "95% lie in", "explained", "by the formula"
        yield "In each regime, a formula gives a sensor from a few others, ± its typical error."
        for j in np.argsort(-self.mixture.weights).tolist():
            yield Heading(f"Regime {j}: {percent(self.mixture.weights[j])} of the records", 3)
            sentences = self._character(j), self._neighbour(j), self._stays(j), self._tails(j)
            yield " ".join(filter(None, sentences))
            yield Table(header, "<>>><", [self._line(j, c) for c in listed_sensors])

    def pictures(self, sensor: str | None = None) -> Iterator[Picture]:
        """Of the sensors that best tell the regimes apart, or of one and its closest relatives."""
        telling = -self.contrasts.max(axis=0)
        if sensor:
            covariance = self.mixture.covariance()
            telling = -(covariance[self.names.index(sensor)] ** 2) / covariance.diagonal()
        shown = np.argsort(telling, kind="stable")[:MOST_DRAWN].tolist()
        drawn = self.mixture, self.rows, self.names, shown
        yield Picture("The window, by regime.", partial(plots.timeline, *drawn))
        yield Picture(
            "On the diagonal, each sensor's density. Below it, the ellipse that holds 90% of each "
            "regime. Above it, the levels that hold 50%, 90% and 99% of all records.",
            partial(plots.pairs, *drawn),
        )

    def _character(self, j: int) -> str:
        means, contrast = self.mixture.means, self.contrasts[j]
        places = (means[j] - means.min(axis=0)) / (np.ptp(means, axis=0) + 1e-300)
        words = np.array(["low", "middling", "high"])[np.digitize(places, [0.15, 0.85])]
        telling = np.argsort(-contrast / (1 + (words == "middling")))[:MOST_NAMED].tolist()
        traits = [f"{self.names[c]} is {words[c]}" for c in telling if contrast[c] > APART]
        if traits:
            return f"Here {listed(traits)}."
        return "It differs from the others in spread more than in level." * (self.count > 1)

    def _neighbour(self, j: int) -> str:
        if self.count < 3:
            return ""
        nearest = np.argsort((self.gaps[j] ** 2).sum(axis=1))[1]
        c = int(np.abs(self.gaps[j, nearest]).argmax())
        way = "higher" if self.gaps[j, nearest, c] > 0 else "lower"
        return f"It is most like regime {nearest}, but with {self.names[c]} {way}."

    def _stays(self, j: int) -> str:
        inside = self.labels == j
        if self.count == 1 or not inside.any():
            return ""
        visits = inside[0] + (inside[1:] & ~inside[:-1]).sum()
        return f"A stay lasts {inside.sum() / visits:,.1f} records on average."

    def _tails(self, j: int) -> str:
        dof = self.dof[j]
        if dof > 30:
            return "Its tails are as light as a Gaussian's."
        odds = stdtr(dof, -4.0) / ndtr(-4.0)
        return (
            f"Its tails are {'heavy' if dof < 8 else 'moderate'} ({dof:.1f} degrees of freedom): a "
            f"reading 4 spreads out is {odds:,.0f} times as common as under a Gaussian."
        )

    def _line(self, j: int, c: int) -> tuple[str, ...]:
        """A sensor in a regime: where it lies, and its local linear model."""
        if c in self.resting[j]:
            return self.names[c], figure(self.resting[j][c], 9), "rests there", "", ""
        mean, scale, dof = self.mixture.means[j, c], self.mixture.scales[j], self.mixture.dof[j]
        reach = stdtrit(dof, 0.975) * np.sqrt(scale[c, c])
        values = np.clip([mean, mean - reach, mean + reach], *self.extremes[:, c])
        usual, low, high = (figure(x, digits_for(values, reach)) for x in values)
        where = self.names[c], usual, f"{low} to {high}"
        given = best_predictors(scale, c, without=list(self.resting[j]))
        if not given:
            return *where, "", "none: no other sensor helps"
        rule = rules(self.mixture, c, given)[j]
        line = f"{rule.outcome([self.names[g] for g in given])}, ± {figure(rule.noise)}"
        return *where, percent(1 - rule.noise**2 / scale[c, c]), line

    def _resting(self, j: int) -> dict[int, float]:
        """The sensors that nearly always hold one value in this regime, and that value."""
        rows = self.rows[self.labels == j]
        if len(rows) < 10:
            return {}
        low, high = quantiles(rows, [0.025, 0.975])
        still = (low == high) & np.isfinite(rows).any(axis=0)
        return {c: low[c] for c in np.flatnonzero(still).tolist()}


def _usual_spread(mixture: Mixture) -> Floats:
    return np.sqrt(mixture.weights @ mixture.spreads() ** 2)


def _measured_dof(mixture: Mixture, rows: Floats) -> Floats:
    """The tails that the rows show. The filter's own degrees of freedom are fixed."""
    spread = _usual_spread(mixture)
    standard = mixture.rescaled(-mixture.mean() / spread, 1 / spread)
    return em.improve(standard, (rows - mixture.mean()) / spread, 8).dof
