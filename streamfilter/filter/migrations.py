"""Bring a stored filter up to the present format, one format at a time."""

from typing import Any

import numpy as np

from streamfilter.base.records import Records
from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Verdicts
from streamfilter.config.settings.filter import FilterSettings, RefitSettings
from streamfilter.filter import running
from streamfilter.filter.fitting import model, priors, statistics
from streamfilter.filter.memory import Memory
from streamfilter.filter.state import Kind, Origin, Shape, Test
from streamfilter.models.mixture import Mixture

KINDS_OF_ROLES = np.array([Kind.UNKNOWN, Kind.LEVEL, Kind.STATE, Kind.UNKNOWN])
SIGNAL = {"reading": "raw", "total": "raw"} | {
    name: name
    for name in ("readings", "low", "high", "resolution", "fractional", "distinct", "rises", "code")
}
FIT = {"baseline": "watch_centre", "baseline_spread": "watch_spread"} | {
    name: name for name in ("centre", "sigma", "usual_low", "usual_high")
}
PREDICTORS = [1, 2, 3, 4, 0]  # the present place of each of format 1's
TESTS_OF_QUESTIONS = np.array([Test.STEP, Test.STEP, Test.RAMP, Test.FLAT, Test.RAMP])
FALL = 0.1  # in format 1, a fall weighed ten times as much


def from_1(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had the same models and window, but no tails, kinds or cycles.

    The step learns those by running over the window. Then the stored habits and faults go on top.
    """
    stored = content["memory"]
    old, old_stream = stored["sensors"], stored["stream"]
    values, origins, _ = stored["window"]
    memory = Memory(FilterSettings(refit=RefitSettings(window=max(len(values), 200))))
    memory.add(list(stored["names"]))
    _take_signals(memory.sensors, old)
    if stored["models"]:
        _take_models(memory, stored["models"], values, origins == Origin.READ)
        memory.stream["model"] = old_stream["model"]
        readings = RowBatch.untimed(np.where(origins == Origin.READ, values, np.nan))
        memory.sensors["trusted_until"] = len(values)
        running.run(memory, readings, 0, len(values), Verdicts.empty(*values.shape))
        _take_signals(memory.sensors, old)
        _take_habits(memory.sensors, old)
    for name in ("rows", "event_age", "unrest", "scores", "faults"):
        memory.stream[name] = old_stream[name]
    memory.stream["faults"] /= np.where(old_stream["fault_unit"], old_stream["fault_unit"], 1)[
        :, None
    ]
    return content | {"memory": memory.stored() | {"window": stored["window"]}}


def _take_signals(sensors: Records, old: Records) -> None:
    signal = sensors["signal"]
    for group, names in (("signal", SIGNAL), ("fit", FIT)):
        for name, was in names.items():
            sensors[group][name] = old[was]
    signal["kind"], signal["falls"] = KINDS_OF_ROLES[old["role"]], FALL * old["falls"]
    signal["states"], signal["silence"] = old["rests"]["value"], old["silence"]
    signal["last"], signal["filled"] = old["raw"], old["raw"]


def _take_models(memory: Memory, models: list[Any], values: np.ndarray, good: np.ndarray) -> None:
    sensors, fitted = memory.sensors, []
    for members, (level, *forecast) in models:
        fit, read = sensors["fit"][members], good[:, members]
        scaled = statistics.standardise(values[:, members], fit["centre"], fit["sigma"])
        group = model.Model(Mixture(*level), *forecast, model.twins(scaled))  # type: ignore[call-arg]
        fitted.append((members, group))
        signals, scarce = fit["centre"] + fit["sigma"] * scaled, ~read.any(axis=0)
        measured = statistics.measure(
            signals, read | scarce, sensors["signal"]["resolution"][members]
        )
        sensors["fit"]["density"][members] = measured.habits.density
        sensors["fit"]["floor_share"][members] = measured.habits.floor_share
        errors = model.recent_losses(group, model.Sample.of(scaled, read), fit["sigma"])[0]
        sensors[members] = priors.start(
            sensors[members], signals[::-1], (read | scarce)[::-1], errors
        )
    memory.use(fitted)
    memory.stream["modelled"] = sum(len(members) for members, _ in fitted)


def _take_habits(sensors: Records, old: Records) -> None:
    track, blends, episode = sensors["track"], sensors["track"]["blends"], sensors["episode"]
    for name in ("age", "seen", "past"):
        track[name] = old[name]
    for name in ("value", "residual", "standing"):
        track["anchor"][name] = old["anchor"][name]
    blends["error"], blends["reach"] = old["blends"]["miss"], old["blends"]["reach"]
    blends["weights"] = 0
    blends["weights"][..., PREDICTORS] = old["blends"]["weights"]
    sensors["run"]["length"], sensors["trusted_until"] = old["run"], old["trusted"]
    rests, longest = sensors["run"]["rests"], np.argsort(-old["rests"]["longest"], axis=1)
    for name in ("value", "visits", "longest"):
        rests[name] = np.take_along_axis(old["rests"][name], longest[:, : rests.shape[1]], 1)

    was = old["episode"]
    episode["open"] = was["open"] * (was["odds"] > 0)
    episode["test"], episode["length"] = TESTS_OF_QUESTIONS[was["question"]], was["length"]
    for name in ("odds", "mean_odds", "onset_odds", "shift_odds"):
        episode[name] = was["odds"]
    episode["jump"] = episode["departure"] = np.where(
        was["bias"], was["bias"], sensors["fit"]["unit"]
    )
    episode["likeliest"] = np.where(episode["test"] == Test.FLAT, Shape.DEAD, Shape.LIVE)
    episode["precision"] = 1 / sensors["fit"]["sigma"].clip(1e-100) ** 2
    accounts = episode["accounts"]
    accounts["weight"], accounts["count"], accounts["value"] = 0, 1, 1
    accounts["scale"], accounts["past"] = sensors["fit"]["sigma"][:, None], track["past"][:, None]
    accounts["weight"][:, Shape.LIVE], accounts["value"][:, Shape.LIVE] = 1, was["bias"]
    episode["raw_past"] = old["raw"]


MIGRATIONS = (from_1,)
