"""scikit-learn's conventions for an estimator, kept without importing it."""

import inspect
from copy import deepcopy
from typing import Any, Self

import numpy as np

from streamfilter.base.arrays import Floats
from streamfilter.base.errors import UserError
from streamfilter.models.inputs import as_rows, column_names


class NotFittedError(UserError, AttributeError):
    """An estimator was used before `fit`."""


class Estimator:
    """Settings are the constructor's arguments, stored as given; what `fit` learns ends in `_`."""

    n_features_in_: int
    _output: str | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        known = list(self.get_params())
        for name, value in params.items():
            if name not in known:
                raise UserError(f"{type(self).__name__} has no setting {name!r}. It has {known}.")
            setattr(self, name, value)
        return self

    def set_output(self, *, transform: str | None = None) -> Self:
        """With "pandas", arrays that go in come out of `transform` as DataFrames too."""
        if transform not in (None, "default", "pandas"):
            raise UserError(f'the output may be "default" or "pandas", not {transform!r}')
        if transform:
            self._output = transform
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        self._require_fit()
        numbered = [f"x{c}" for c in range(self.n_features_in_)]
        own = getattr(self, "feature_names_in_", numbered)
        return np.asarray(own if input_features is None else input_features, object)

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = {k: v for k, v in self.get_params().items() if v is not defaults[k].default}
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in changed.items())})"

    def __sklearn_clone__(self) -> Self:
        return type(self)(**deepcopy(self.get_params())).set_output(transform=self._output)

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils  # only scikit-learn calls this

        return utils.Tags(
            estimator_type="density_estimator",
            target_tags=utils.TargetTags(required=False),
            transformer_tags=utils.TransformerTags(),
            input_tags=utils.InputTags(allow_nan=True),
        )

    def _remember_columns(self, table: Any, count: int) -> None:
        self.n_features_in_ = count
        vars(self).pop("feature_names_in_", None)
        if names := column_names(table):
            self.feature_names_in_ = np.asarray(names, object)

    def _require_fit(self) -> None:
        if not hasattr(self, "n_features_in_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call `fit` first")

    def position(self, column: int | str) -> int:
        """Where a column, given by name or position, stood in `fit`."""
        names = list(self.get_feature_names_out())
        if column in names:
            return names.index(column)
        if column in range(len(names)):
            return int(column)
        raise UserError(f"there is no column {column!r}. Give a position, or one of {names}.")

    def rows_of(self, table: Any) -> Floats:
        """The rows of a table with the columns seen in `fit`, which names may put in any order."""
        self._require_fit()
        names, fitted = column_names(table), list(getattr(self, "feature_names_in_", []))
        if names and fitted and names != fitted:
            if sorted(names) != sorted(fitted):
                raise UserError(f"the columns are {names}, and `fit` saw {fitted}")
            table = table[fitted]
        rows = as_rows(table)
        if rows.shape[1] != self.n_features_in_:
            raise UserError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        return rows

    def _like(self, table: Any, rows: Floats) -> Any:
        """The rows as a DataFrame, if `table` is one or `set_output` asked for one."""
        if not (self._output == "pandas" or hasattr(table, "iloc")):
            return rows
        import pandas as pd

        if not hasattr(table, "iloc"):
            return pd.DataFrame(rows, columns=self.get_feature_names_out())
        by_name = column_names(table) and hasattr(self, "feature_names_in_")
        return pd.DataFrame(rows, table.index, self.feature_names_in_ if by_name else table.columns)
