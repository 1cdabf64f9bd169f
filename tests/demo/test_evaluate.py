import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from streamfilter.cli import main
from streamfilter.config.settings.filter import FilterSettings, SensorSettings
from streamfilter.filter.filter import Filter
from streamfilter.simulation import trials
from streamfilter.simulation.plant import simulate
from streamfilter.simulation.scoring import errors


@pytest.fixture(autouse=True)
def fewer_sites(monkeypatch):
    monkeypatch.setattr(trials, "SITES", 5)


def evaluate(frame, folder, *options):
    frame.to_csv(folder / "in.csv", index=False)
    arguments = ["evaluate", str(folder / "in.csv"), *options]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def plant(rows):
    return pd.DataFrame(simulate(rows, 4, seed=1).values, columns=list("abcd"))


def test_errors_by_hand():
    past, truth = np.array([1, 2, 9, np.nan]), np.array([4, np.nan, 6])
    assert errors(past, truth, cleaned=np.array([5, 0, np.nan])) == (2, 4, 3)


def test_the_smallest_size_is_that_of_a_known_limit(monkeypatch):
    """With the model out of play, only a declared range catches a spike."""

    class RangeAlone(Filter):
        def process(self, rows):
            verdicts = super().process(rows)
            verdicts.flag[abs(rows.values) <= 3] = 0
            return verdicts

    monkeypatch.setattr(trials, "Filter", RangeAlone)
    values = np.random.default_rng(0).normal(0, 0.2, (800, 1))
    filter_ = RangeAlone(FilterSettings(sensors={"a": SensorSettings(min=-3, max=3)}))
    filter_.add_sensors("a")
    [result] = trials.evaluate(filter_, values)
    assert 2.5 < result.smallest["spike"] < 3.5 * 2**0.5
    assert result.changed == 0


def test_related_sensors_beat_the_baselines_and_a_counter_is_not_tried(tmp_path):
    frame = plant(2000).assign(total=np.random.default_rng(0).integers(1, 9, 2000).cumsum())
    found = json.loads(evaluate(frame, tmp_path, "--json").stdout)[""]
    tried = [result for result in found if result["errors"]]
    assert [result["sensor"] for result in tried] == list("abcd")
    for result in tried:
        assert result["sigma"] == pytest.approx(frame[result["sensor"]].std(), rel=0.02)
        assert 0 < result["smallest"]["spike"] <= 4 * result["sigma"]
        assert result["caught"] > 0.5
        assert result["caught"] >= result["repaired"] > 0.2
        assert result["errors"]["repair"] < result["errors"]["last_value"]


def test_an_estimate_beside_a_kept_reading_is_scored():
    def results(mode):
        filter_ = Filter(FilterSettings(mode=mode))
        filter_.add_sensors("abcd")
        return trials.evaluate(filter_, plant(800).to_numpy())

    for kept, replaced in zip(results("flag"), results("reconcile"), strict=True):
        assert kept.repaired == 0 < replaced.repaired
        assert kept.caught == pytest.approx(replaced.caught, abs=0.1)
        assert kept.errors["repair"] == pytest.approx(replaced.errors["repair"], rel=0.3)


def test_each_stream_is_tried_apart(tmp_path):
    frame = pd.concat([plant(600).assign(unit="long"), plant(90).assign(unit="short")])
    long, short = evaluate(frame, tmp_path, "--stream", "unit").stdout.split("short\n")
    assert "of 4 sensors" in long
    assert "Too few rows" in short


def test_a_value_that_the_source_holds_is_not_taken_for_stuck(tmp_path):
    frame = plant(1000)
    frame.loc[600:680, "a"] = np.nan
    (tmp_path / "in.yaml").write_text("input: {on_change: true}")
    found = json.loads(evaluate(frame, tmp_path, "--json", "-c", str(tmp_path / "in.yaml")).stdout)
    assert found[""][0]["changed"] < 20


@pytest.mark.parametrize("rows", [0, 1, 400])
def test_a_short_file_is_refused(rows, tmp_path):
    result = evaluate(plant(400)[:rows], tmp_path)
    assert (result.exit_code, "need 500 rows" in result.stderr) == (2, True)
