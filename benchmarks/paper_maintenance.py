"""Obele et al.'s indicators and Bayesian intervals, in simulation, as their data is not public.

First, faults are laid over simulated plants, and the indicators counted from the filter's flags are
set beside those of the faults. Then come the coverage of the regression's 95% intervals, with the
coefficients of the paper's table 1 and its twelve months, and that of the downtime forecast.
"""

import numpy as np
from tabular import show

from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Cause
from streamfilter.config.settings.filter import FilterSettings
from streamfilter.filter.filter import Filter
from streamfilter.models.health import Indicators, bad_readings, forecast
from streamfilter.models.regression import regress
from streamfilter.simulation.faults import lay_faults
from streamfilter.simulation.plant import simulate

TRIALS = 4000
COEFFICIENTS = np.array([150.2, 3.5, -1.2, 0.02, -5.8, 0.15])
FAULTS = {
    "gaps": [Cause.GAP],
    "spikes": [Cause.SPIKE],
    "stuck": [Cause.STUCK],
    "offsets": [Cause.OFFSET],
    "noise": [Cause.NOISE],
    "drifts": [Cause.DRIFT],
}
FAILURE_RATES = {  # in each of 12 periods and the next
    "0.2": np.full(13, 0.2),
    "1": np.full(13, 1.0),
    "5": np.full(13, 5.0),
    "rising from 1 to 8": np.linspace(1, 8, 13),
}


def indicators(bad):
    """Incidents, failures, downtime, MTTR and MTBF, over all sensors."""
    tally = Indicators()
    tally.add(bad)
    failures, failed = tally.failures.sum(), tally.failed_time.sum()
    means = np.array([failed, bad.size - failed]) / (failures or np.nan)
    return tally.incidents.sum(), failures, tally.downtime.sum(), *means


def found_and_laid(name):
    faulty = lay_faults(simulate(20_000, 8, 0).values, 0, FAULTS[name], share=0.02, start=1000)
    stream = Filter(FilterSettings())
    stream.add_sensors("abcdefgh")
    verdicts = stream.process(RowBatch.untimed(faulty.values))
    found = indicators(bad_readings(verdicts.flag, verdicts.cause))
    pairs = zip(found, indicators(faulty.cause > 0), strict=True)
    return name, *(f"{ours:.0f} / {true:.0f}".replace("nan", "none") for ours, true in pairs)


def regression_coverage(rng):
    held = []
    for _ in range(TRIALS):
        x = rng.normal([5, 30, 12, 6, 140], [2, 10, 4, 2, 40], (13, 5))
        y = COEFFICIENTS[0] + x @ COEFFICIENTS[1:] + rng.normal(0, 4, 13)
        fit = regress(x[:12], y[:12], "bayes")
        low, high = np.hstack([fit.estimate.interval(), fit.predict(x[12:]).interval()])
        truth = np.append(COEFFICIENTS, y[12])
        held.append((low <= truth) & (truth <= high))
    yield "a coefficient", 100 * np.mean(held, axis=0)[:-1].mean()
    yield "the next month's value", 100 * np.mean(held, axis=0)[-1]


def forecast_coverage(rng):
    for name, rates in FAILURE_RATES.items():
        held = []
        for _ in range(TRIALS):
            downtime = np.array([rng.geometric(1 / 20, n).sum() for n in rng.poisson(rates)], float)
            _, low, high = forecast(downtime[:-1])
            held.append(low <= downtime[-1] <= high)
        yield f"next period's downtime; failures a period: {name}", 100 * np.mean(held)


if __name__ == "__main__":
    header = ["faults (found / laid)", "incidents", "failures", "downtime", "MTTR", "MTBF"]
    show(header, map(found_and_laid, FAULTS))
    rng = np.random.default_rng(0)
    coverage = [*regression_coverage(rng), *forecast_coverage(rng)]
    show(["95% interval for", "covered, %"], coverage, digits=1)
