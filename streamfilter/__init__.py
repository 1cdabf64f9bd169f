"""Live repair of sensor streams. The public names load on first use, so commands start fast."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Cleaner": "streamfilter.cleaner",
    "Narx": "streamfilter.models.narx",
    "QuasiBayesFilter": "streamfilter.models.quasi_bayes",
    "StreamfilterError": "streamfilter.base.errors",
    "StudentMixture": "streamfilter.models.student",
    "clean": "streamfilter.cleaner",
    "plot_pairs": "streamfilter.analysis.plots",
    "regress": "streamfilter.models.regression",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamfilter' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
