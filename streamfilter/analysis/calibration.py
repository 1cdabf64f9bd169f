"""A regression on a table's columns, as figures and in words."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from streamfilter.analysis.document import Block, Figures, Heading, Table
from streamfilter.base.errors import UserError
from streamfilter.base.words import counted, listed, number, percent, require
from streamfilter.config.settings import Settings
from streamfilter.files.added_columns import verdict_columns
from streamfilter.models.formula import digits_for, figure, formula
from streamfilter.models.regression import OUTLYING, Regression, regress
from streamfilter.pipeline.fields import kind_by_name


def calibrate(
    frame: pd.DataFrame,
    target: str,
    predictors: Sequence[str],
    method: str,
    prior: Mapping[str, tuple[float, float]],
    at: Mapping[str, float],
) -> Figures:
    """Regress `target` on `predictors` or, with none, on every other column of readings."""
    for name in (target, *predictors):
        require(name, frame.columns)
    if target in predictors:
        raise UserError(f"{target!r} is the target, and cannot be a predictor too.")
    if frame.empty:
        raise UserError("too few rows: the table has none.")
    values = _numbers(frame[target])
    if values.nunique() == 1 < values.count():
        raise UserError(f"{target!r} is constant ({values.max():g}): there is nothing to predict.")
    added = verdict_columns(frame.columns)
    others = [name for name in frame.columns if name != target and name not in added]
    unused = [] if predictors else [name for name in others if not _holds_readings(frame[name])]
    chosen = predictors or [name for name in others if name not in unused]
    if not chosen:
        text = f" These hold text, times or nothing: {listed([*map(repr, unused)])}." * bool(unused)
        raise UserError(f"no column of numbers is left to predict {target!r} from.{text}")
    fit = regress(pd.DataFrame({n: _numbers(frame[n]) for n in chosen}), values, method, prior)
    used = int(np.isfinite(fit.residuals).sum())
    return {
        "method": method,
        "target": target,
        "coefficients": fit.coefficients,
        "standard_errors": fit.standard_errors,
        "intervals": dict(
            zip(fit.terms, np.transpose(fit.estimate.interval()).tolist(), strict=True)
        ),
        "noise": fit.scale,
        "rows": used,
        "rows_with_gaps": len(frame) - used,
        "outliers": int(fit.outliers.sum()),
        "unused_columns": unused,
        "serial_correlation": fit.serial_correlation,
        "converged": fit.converged,
        "exact": bool(fit.scale < 1e-9 * np.abs(values).median()),
        "prediction": _prediction(fit, at) if at else None,
    }


def describe(found: Figures) -> Iterator[Block]:
    (_, *names), (intercept, *slopes) = zip(*found["coefficients"].items(), strict=True)
    yield Heading(f"{found['target']} = {formula(slopes, names, intercept, digits=6)}", 3)
    errors, intervals = found["standard_errors"], found["intervals"]
    rows = [
        (term, figure(value, 6), figure(errors[term], 3), _span(*intervals[term]))
        for term, value in found["coefficients"].items()
    ]
    kind = "credible" if found["method"] == "bayes" else "confidence"
    yield Table(("term", "coefficient", "standard error", f"95% {kind} interval"), "<>>>", rows)
    yield " ".join(_remarks(found))
    if at := found["prediction"]:
        where = listed([f"{name} = {value:g}" for name, value in at["at"].items()])
        value, span = figure(at["value"], 6), _span(at["low"], at["high"])
        yield f"At {where}: {found['target']} = {value} (95% of readings: {span})."


def _span(*ends: float) -> str:
    return " to ".join(figure(end, digits_for(ends, ends[1] - ends[0])) for end in ends)


def _remarks(found: Figures) -> Iterator[str]:
    yield f"Fitted by {found['method']} on {counted(found['rows'], 'row')}."
    yield f"The noise has a standard deviation of {number(found['noise'])}."
    if outliers := found["outliers"]:
        share = percent(outliers / found["rows"])
        yield f"Outliers, over {OUTLYING} times as far out: {counted(outliers, 'row')} ({share})."
    if found["rows_with_gaps"]:
        yield f"Left out for a gap: {counted(found['rows_with_gaps'], 'row')}."
    if found["unused_columns"]:
        yield f"Not used, as they hold no readings: {listed(found['unused_columns'])}."
    if (alike := found["serial_correlation"]) > 0.2 + 2 / np.sqrt(found["rows"]):
        yield f"Neighbouring rows' errors are alike (correlation {alike:.2f}), so the true standard"
        yield f"errors may be {np.sqrt((1 + alike) / (1 - alike)):.1f} times as large, or more."
    if found["exact"] and outliers:
        yield "Most rows lie exactly on the line, so the errors are 0. If the readings are coarse,"
        yield "--method ols counts their steps as noise."
    if not found["converged"]:
        yield "The reweighting did not settle, so these figures are rough. Try --method mm."


def _holds_readings(column: pd.Series) -> bool:
    """Whether most of its cells are numbers. Labels, time stamps and empty columns are not."""
    if column.dtype.kind in "mM" or kind_by_name(str(column.name), Settings()) == "time":
        return False
    return bool(pd.to_numeric(column.dropna(), errors="coerce").notna().mean() >= 0.5)


def _numbers(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "mM":
        raise UserError(f"column {column.name!r} holds times, and a regression needs numbers.")
    numbers = pd.to_numeric(column, errors="coerce")
    if len(text := column[numbers.isna() & column.notna()]):
        raise UserError(
            f"column {column.name!r} holds text where a number belongs: {text.iloc[0]!r:.60} in "
            f"data row {text.index[0] + 1} ({counted(len(text), 'such cell')} in all). "
            "Empty those cells, or choose other columns with --target and --predictor."
        )
    return numbers.astype(float)


def _prediction(fit: Regression, at: Mapping[str, float]) -> Figures:
    names = fit.terms[1:]
    for name in at:
        require(name, names, "predictor")
    if lacking := [repr(name) for name in names if name not in at]:
        raise UserError(f"--at also needs a value for {listed(lacking)}.")
    estimate = fit.predict([[at[name] for name in names]])
    value, low, high = np.ravel([estimate.value, *estimate.interval()]).tolist()
    return {"at": dict(at), "value": value, "low": low, "high": high}
