"""Pictures of a mixture. They need no display: call `savefig` on what is returned."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from streamfilter.base.arrays import Floats
from streamfilter.base.errors import UserError
from streamfilter.models.expectation import score
from streamfilter.models.inputs import quantiles
from streamfilter.models.mixture import Mixture
from streamfilter.models.student import StudentMixture

MASSES = (0.99, 0.9, 0.5)  # inside the contours
MOST_COLUMNS, MOST_POINTS = 12, 2000
INK = "#1c2430"
COLOURS = colormaps["tab20"](np.r_[0:20:2, 1:20:2])
styled = rc_context({"text.parse_math": False, "font.size": 9})  # a $ in a name stays a $


def plot_pairs(
    fitted: StudentMixture, table: Any = None, columns: Sequence[int | str] | None = None
) -> Figure:
    """The pair plot of Volkov et al. 2020 (figure 6.3), over the rows of `table` or a sample.

    On the diagonal is each column's density. Below it are the rows by component, with the ellipse
    that holds 90% of each. Above it are the levels that hold 50%, 90% and 99% of the mixture.
    """
    names = fitted.get_feature_names_out()
    shown = [fitted.position(column) for column in (names if columns is None else columns)]
    if not 0 < len(shown) <= MOST_COLUMNS:
        raise UserError(f"a pair plot shows 1 to {MOST_COLUMNS} columns: name them in `columns`")
    rows = fitted.mixture_.sample(MOST_POINTS, 0)[0] if table is None else fitted.rows_of(table)
    return pairs(fitted.mixture_, rows, list(names), shown, "component")


@styled
def pairs(
    mixture: Mixture, rows: Floats, names: Sequence[str], shown: Sequence[int], part: str = "regime"
) -> Figure:
    rows = rows[:: len(rows) // MOST_POINTS + 1]
    colours = _colours(score(mixture, rows).responsibilities.argmax(axis=1))
    low, high = quantiles(rows, [0.002, 0.998])
    margin = np.where(high > low, 0.1 * (high - low), 3 * mixture.spreads().max(axis=0))
    grids = np.linspace(low - margin, high + margin, 120).T
    side = max(5.0, 1.9 * len(shown))
    figure = Figure((side, side + 0.3), layout="constrained")
    panels = figure.subplots(len(shown), len(shown), sharex="col", squeeze=False)
    for (i, y), (j, x) in product(enumerate(shown), repeat=2):
        panel = panels[i, j]
        if i == j:
            _density(panel.twinx(), mixture.marginal([x]), rows[:, x], grids[x])
        else:
            pair, below = mixture.marginal([x, y]), i > j
            panel.scatter(*rows[:, [x, y]].T, 4, colours if below else "0.7", alpha=0.5, lw=0)
            _ellipses(panel, pair) if below else _levels(panel, pair, grids[x], grids[y])
        panel.set(xlim=grids[x, [0, -1]], ylim=grids[y, [0, -1]], xlabel=names[x], ylabel=names[y])
        panel.locator_params(nbins=4)
        panel.tick_params("x", labelrotation=30)
        panel.label_outer()
    return _with_legend(figure, mixture, part)


@styled
def timeline(mixture: Mixture, rows: Floats, names: Sequence[str], shown: Sequence[int]) -> Figure:
    """Some columns through time, coloured by regime."""
    colours = _colours(score(mixture, rows).responsibilities.argmax(axis=1))
    figure = Figure((10, 0.9 + 1.1 * len(shown)), layout="constrained")
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    ago = np.arange(-len(rows), 0) + 1
    for panel, c in zip(panels, shown, strict=True):
        panel.scatter(ago, rows[:, c], 3, colours, lw=0)
        panel.set_title(names[c], loc="left", size=9, pad=2)
    panels[-1].set_xlabel("records before the model was saved")
    return _with_legend(figure, mixture, "regime")


@styled
def traces(name: str, measured: Floats, predictions: Mapping[str, Floats]) -> Figure:
    """A series, and predictions of it."""
    figure = Figure((10, 3.4), layout="constrained")
    panel = figure.subplots()
    panel.plot(measured, color="0.75", lw=3, label="measured")
    for label, predicted in predictions.items():
        panel.plot(predicted, lw=0.9, label=label)
    panel.set(xlabel="records", ylabel=name)
    figure.legend(loc="outside upper center", ncols=len(predictions) + 1, frameon=False)
    return figure


def _density(panel: Axes, mixture: Mixture, values: Floats, grid: Floats) -> None:
    inside = values[(values >= grid[0]) & (values <= grid[-1])]
    bars = panel.hist(inside, grid[::3].tolist(), density=bool(len(inside)), color="0.85")[0]
    scores = score(mixture, grid[:, None])
    density = np.exp(scores.log_density)
    for j, share in enumerate(scores.responsibilities.T):
        panel.plot(grid, share * density, color=_colours(j), lw=1)
    panel.plot(grid, density, color=INK, lw=1)
    panel.set(yticks=[], ylim=(0, 1.25 * np.max(bars) or None))


def _ellipses(panel: Axes, pair: Mixture) -> None:
    angles = np.linspace(0, 2 * np.pi, 90)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    for j, dof in enumerate(np.minimum(pair.dof, 1e6)):
        radius = np.sqrt(dof * np.expm1(-2 * np.log(0.1) / dof))  # 10% lies further out
        panel.plot(*pair.place(radius * circle, np.full(90, j)).T, color=_colours(j), lw=1.2)


def _levels(panel: Axes, pair: Mixture, across: Floats, up: Floats) -> None:
    heights = pair.log_density(np.stack(np.meshgrid(across, up), axis=-1)).reshape(len(up), -1)
    levels = [pair.level(mass) for mass in MASSES]
    panel.contour(across, up, heights, levels, colors=INK, linewidths=0.8, linestyles="solid")


def _colours(components: Any) -> Any:
    return COLOURS[components % len(COLOURS)]


def _with_legend(figure: Figure, mixture: Mixture, part: str) -> Figure:
    keys = [Patch(color=_colours(j), label=f"{part} {j}") for j in range(len(mixture.weights))]
    columns = min(len(keys), int(figure.get_figwidth() / 1.5))
    figure.legend(handles=keys, loc="outside upper center", ncols=columns, frameon=False)
    return figure
