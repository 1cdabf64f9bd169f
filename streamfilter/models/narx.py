"""A dynamic system identified as a mixture of local linear models (Abonyi et al. 2001)."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from streamfilter.base.arrays import Floats
from streamfilter.base.errors import UserError
from streamfilter.models import em
from streamfilter.models.estimator import NotFittedError
from streamfilter.models.expectation import impute
from streamfilter.models.inputs import as_columns, standardiser
from streamfilter.models.local import Rule, rules
from streamfilter.models.mixture import Mixture
from streamfilter.models.student import StudentMixture

HORIZON = 100  # steps in the free runs that judge a fit


class Narx:
    """y(t) from y(t - 1) … y(t - `output_lags`) and each input's `input_lags` latest values,
    the first of them `delay` steps back (equation 1), as `n_models` local linear models.

    EM spends its models where rows are many, not where the system bends. So up to `focus` more
    rounds of EM give extra weight to the rows that are predicted badly, and the best is kept.
    The paper's own method is `focus=0, dof=math.inf`. `n_models=None` chooses the number by BIC.
    """

    def __init__(
        self,
        n_models: int | None = None,
        *,
        output_lags: int = 1,
        input_lags: int = 1,
        delay: int = 1,
        dof: float | None = None,
        focus: int = 5,
        random_state: int | None = None,
    ) -> None:
        if min(output_lags, input_lags) < 1 or delay < 0:
            raise UserError("output_lags and input_lags must be at least 1, and delay at least 0")
        self.memory = max(output_lags, delay + input_lags - 1)  # the steps that a prediction needs
        self._first = StudentMixture(n_models, dof=dof, n_averaged=0, random_state=random_state)
        self._output_lags = range(1, output_lags + 1)
        self._input_lags = range(delay, delay + input_lags)
        self._focus = focus
        self._mixture: Mixture | None = None

    @property
    def mixture(self) -> Mixture:
        """The joint distribution of the output and then the regressors."""
        if self._mixture is None:
            raise NotFittedError("this Narx is not fitted yet: call `fit` first")
        return self._mixture

    def fit(self, output: ArrayLike, inputs: ArrayLike | None = None) -> Self:
        """Identify the model from a series and its inputs, one column or several."""
        patterns = self._patterns(output, inputs)[self.memory :]
        needed = (self._first.n_components or 1) * (patterns.shape[1] + 1)
        if np.isfinite(patterns[:, 0]).sum() < needed:
            raise UserError(f"too few rows: this model needs {needed + self.memory} outputs")
        self._range = np.nanmin(patterns[:, 0]), np.nanmax(patterns[:, 0])
        attempts = self._refits(self._first.fit(patterns).mixture_, patterns)
        self._mixture = min(attempts, key=lambda mixture: self._loss(mixture, patterns))
        return self

    def predict(self, output: ArrayLike, inputs: ArrayLike | None = None) -> Floats:
        """Each step, from the measured steps before it."""
        return _predict(self.mixture, self._patterns(output, inputs))

    def simulate(
        self, start: ArrayLike, inputs: ArrayLike | None = None, steps: int | None = None
    ) -> Floats:
        """A free run: the outputs in `start`, then each step from the predictions before it.

        It lasts as long as `inputs`, which begin where `start` does, or else for `steps`. It keeps
        to the range seen in `fit`, as a local model may be unstable beyond its regime.
        """
        known = as_columns(np.atleast_1d(start))[:, 0]
        length = steps if inputs is None else len(as_columns(inputs))
        if length is None or length < len(known):
            raise UserError("a free run needs inputs or steps that reach past its start")
        patterns = self._patterns(np.append(known, np.full(length - len(known), np.nan)), inputs)
        return np.append(known, self._run(self.mixture, patterns[None, len(known) :]))

    def rules(self) -> list[Rule]:
        """The local models, on the regressors that `regressors` names."""
        return rules(self.mixture, 0, range(1, self.mixture.means.shape[1]))

    def regressors(self, output: str = "y", inputs: Sequence[str] = ("u",)) -> list[str]:
        lagged = [(output, lag) for lag in self._output_lags]
        lagged += [(name, lag) for name in inputs for lag in self._input_lags]
        return [f"{name}(t-{lag})" if lag else f"{name}(t)" for name, lag in lagged]

    def _patterns(self, output: ArrayLike, inputs: ArrayLike | None) -> Floats:
        """A row for each step: its output, then its regressors, NaN before the series begins."""
        y = as_columns(output)
        u = y[:, :0] if inputs is None else as_columns(inputs)
        if y.shape != (len(u), 1):
            raise UserError(f"the output must be one column of {len(u)} rows, as the inputs")
        lagged = [(y[:, 0], lag) for lag in (0, *self._output_lags)]
        lagged += [(column, lag) for column in u.T for lag in self._input_lags]
        return np.column_stack([np.append(np.full(lag, np.nan), x)[: len(y)] for x, lag in lagged])

    def _refits(self, mixture: Mixture, patterns: Floats) -> Iterator[Mixture]:
        """The mixture, then each round's refit."""
        yield mixture
        centre, spread = standardiser(patterns)
        standard = (patterns - centre) / spread
        mixture = mixture.rescaled(-centre / spread, 1 / spread)
        weights, learn_dof = np.ones(len(patterns)), self._first.dof is None
        for _ in range(self._focus):
            errors = np.nan_to_num(_predict(mixture, standard) - standard[:, 0]) ** 2 + 1e-20
            weights = weights / 2 + (1 + errors / errors.mean()) / 4
            mixture = em.improve(mixture, standard, 40, weights=weights, learn_dof=learn_dof)
            yield mixture.rescaled(centre, spread)

    def _loss(self, mixture: Mixture, patterns: Floats) -> float:
        """The product of the mean errors one step ahead and in free runs."""
        stretches = patterns[: len(patterns) // HORIZON * HORIZON or None]
        free = self._run(
            mixture, stretches.reshape(-1, min(HORIZON, len(patterns)), patterns.shape[1])
        )
        errors = _predict(mixture, patterns) - patterns[:, 0], free.ravel() - stretches[:, 0]
        return float(np.prod([np.nanmean(np.abs(error)) for error in errors]))

    def _run(self, mixture: Mixture, stretches: Floats) -> Floats:
        """Free runs side by side, [stretch, step], each from the past in its first pattern."""
        runs = stretches.copy()
        for t in range(runs.shape[1]):
            for lag in self._output_lags[:t]:
                runs[:, t, lag] = runs[:, t - lag, 0]
            runs[:, t, 0] = _predict(mixture, runs[:, t]).clip(*self._range)
        return runs[..., 0]


def _predict(mixture: Mixture, patterns: Floats) -> Floats:
    """E[output | regressors] (equation 25)."""
    if patterns.shape[1] != mixture.means.shape[1]:
        raise UserError("the inputs must have the columns that `fit` saw")
    hidden = np.column_stack([np.full(len(patterns), np.nan), patterns[:, 1:]])
    return impute([mixture], hidden)[:, 0]
