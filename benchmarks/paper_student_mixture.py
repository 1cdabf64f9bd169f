"""Volkov et al.'s test, on oil samples: python paper_student_mixture.py PVT.csv [PAIRS.png]

One mixture with default settings, fitted on logarithms, predicts each column from the others.
Each peer is fitted for each column, on logarithms too. Five-fold cross-validation, three shuffles.
"""

import sys

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import KFold
from tabular import show

from streamfilter import StudentMixture
from streamfilter.analysis.plots import plot_pairs


def by_mixture(mixture, training, test):
    mixture.fit(training)
    return np.column_stack([mixture.impute(test.assign(**{c: np.nan}))[c] for c in test])


def by_regressor(regressor, training, test):
    fits = (regressor.fit(training.drop(columns=c), training[c]) for c in test)
    return np.column_stack(
        [f.predict(test.drop(columns=c)) for f, c in zip(fits, test, strict=True)]
    )


def trimmed_mape(logs, predict, model, seed):
    """The mean absolute relative error in %, without the 2.5% highest and lowest errors."""
    predicted = np.empty(logs.shape)
    for training, test in KFold(5, shuffle=True, random_state=seed).split(logs):
        predicted[test] = predict(model, logs.iloc[training], logs.iloc[test])
    errors = np.sort(1 - np.exp(predicted - logs.to_numpy()), axis=0)
    cut = int(0.025 * len(errors))
    return 100 * np.abs(errors[cut:-cut]).mean(axis=0)


def main(path, picture=None):
    logs = np.log(pd.read_csv(path).drop(columns="oil_gravity", errors="ignore"))
    boosting = {"n_estimators": 300, "learning_rate": 0.05, "min_child_samples": 5}
    methods = {
        "StudentMixture": (by_mixture, StudentMixture(random_state=0)),
        "one fit of 8": (by_mixture, StudentMixture(8, random_state=0)),
        "LightGBM": (by_regressor, LGBMRegressor(**boosting, verbose=-1, n_jobs=1)),
        "random forest": (by_regressor, RandomForestRegressor(random_state=0)),
    }
    runs = np.array([[trimmed_mape(logs, *m, seed) for m in methods.values()] for seed in range(3)])
    show(["MAPE, %", *methods], zip(logs.columns, *runs.mean(axis=0), strict=True))
    print("Columns won in each shuffle:", (runs[:, 0] < runs[:, 2:].min(axis=1)).sum(axis=1))
    if picture:
        plot_pairs(StudentMixture(4, random_state=0).fit(logs), logs).savefig(picture)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else sys.exit(__doc__)
