import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamfilter import StudentMixture, plot_pairs
from streamfilter.analysis.document import as_text
from streamfilter.analysis.inspection.dynamics import describe_dynamics
from streamfilter.analysis.inspection.regimes import GroupDescription
from streamfilter.base.errors import UserError
from streamfilter.simulation.signals import coloured, lagged

ODD_NAME = "<b>$x^$"


def pump(rows=1500):
    """Off for 30% of the time. When it runs, pressure is 0.05 × flow + 1."""
    rng = np.random.default_rng(0)
    on = np.arange(rows) % 250 >= 75
    flow = on * (50 + 5 * coloured(rows, rng, 10))
    pressure = 1 + 0.05 * flow + rng.normal(0, 0.02, rows)
    return pd.DataFrame({"flow": flow, "pressure": pressure, ODD_NAME: rng.normal(20, 1, rows)})


def test_regimes_and_relations_are_told_in_the_sensors_units():
    frame = pump()
    mixture = StudentMixture(2, random_state=0).fit(frame).mixture_
    words = " ".join(
        as_text(GroupDescription(list(frame), mixture, frame.to_numpy()).describe()).split()
    )
    running, off = re.split(r"Regime \d: ", words)[1:]
    assert running.startswith("70.0%") and "flow is high" in running and "175.0 records" in running
    assert "flow is low" in off and "flow 0 rests there" in off
    slope, intercept = re.search(r"([\d.]+) × flow \+ ([\d.]+)", running).groups()
    assert (float(slope), float(intercept)) == pytest.approx((0.05, 1), rel=0.02)
    assert running.count("no other sensor helps") == 1


def test_a_lag_is_told_as_a_rule():
    rng = np.random.default_rng(0)
    heat, other = rng.standard_normal((2, 400))
    temp = lagged(heat, 5) + rng.normal(0, 1e-3, 400)
    rows = np.column_stack([heat, other, temp, np.full(400, np.nan)])
    names = ["heat", "other", "temp", "dead"]
    words = as_text(describe_dynamics("temp", names, rows))
    own, driven = re.search(r"= ([\d.]+) × temp\(t-1\) \+ ([\d.]+) × heat\(t\)", words).groups()
    assert (float(own), float(driven)) == pytest.approx((0.82, 0.18), abs=0.03)
    assert "other(t)" not in words
    assert "too few" in as_text(describe_dynamics("dead", names, rows))


def test_a_fitted_model_is_described_and_drawn(run):
    pump().assign(mode=1).to_csv("in.csv", index=False)
    run("fit in.csv -o model")
    words = run("inspect model")
    assert "1,500 records" in words and "flow is high" in words and "never replaced: mode" in words
    assert "How pressure moves" in run("inspect model --sensor pressure --report page.html")
    page = Path("page.html").read_text()
    assert page.count("data:image/png") == 3
    run("inspect model --report page.html")
    page = Path("page.html").read_text()
    assert "&lt;b&gt;$x^$" in page and "<b>" not in page


def test_streams_that_are_still_warming_up_and_bad_input(run):
    pump(20).assign(line=["north", "south"] * 10).to_csv("in.csv", index=False)
    pd.concat([pd.read_csv("in.csv"), pump(400).assign(line="north")]).to_csv("in.csv", index=False)
    run("fit in.csv -o model --stream line")
    assert "Regime" in run("inspect model --stream north")
    assert "Did you mean 'north'?" in run("inspect model --stream North", status=2)
    assert "no sensor 'speed'" in run("inspect model --sensor speed", status=2)
    assert "overwritten" in run("inspect model --report model", status=2)
    assert "in.csv" in run("inspect in.csv", status=2)


def test_a_pair_plot_has_a_panel_for_each_pair(tmp_path):
    frame = pump(300).assign(constant=1.0)
    frame.iloc[::7, 1] = np.nan
    fitted = StudentMixture(2, random_state=0).fit(frame)
    figure = plot_pairs(fitted, frame, [ODD_NAME, "constant", 0])
    figure.savefig(tmp_path / "pairs.png")
    assert [panel.get_xlabel() for panel in figure.axes[6:9]] == [ODD_NAME, "constant", "flow"]
    assert len(figure.axes[3].lines) == 2  # an ellipse for each component
    with pytest.raises(UserError, match="no column 'z'"):
        plot_pairs(fitted, columns=["z"])
