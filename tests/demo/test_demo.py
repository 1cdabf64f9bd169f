import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from streamfilter import Cleaner
from streamfilter.cli import main
from streamfilter.service import demo
from streamfilter.simulation.reactor import EVENT, SENSORS, STORY, run_reactor


def run(*arguments):
    return CliRunner().invoke(main, ["demo", *arguments], catch_exceptions=False)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_it_finds_each_fault_and_spares_the_event(tmp_path):
    shown = run().stdout
    assert len(re.findall("at once|after \\d+ row", shown)) == len(STORY)
    flagged, changed = re.search(r"(\d+) were flagged as an event, and (\d+)", shown).groups()
    assert int(flagged) > 0.9 * len(EVENT)
    assert int(changed) < 0.01 * len(EVENT) * len(SENSORS)
    assert "process event" in (tmp_path / "demo.html").read_text("utf-8")


def test_a_real_broker_gives_the_same(broker):
    assert run("--kafka", broker.address).stdout == run().stdout


def test_the_saved_file_cleans_to_what_the_service_wrote():
    run("--save", "plant.csv")
    cleaned = Cleaner().clean(pd.read_csv("plant.csv"))
    verdicts = demo.clean(run_reactor(), demo.settings_for(None), None)
    np.testing.assert_array_equal(cleaned[list(SENSORS)], verdicts.value)
    np.testing.assert_array_equal(cleaned["feed_flow.low"].astype(float), verdicts.low[:, 0])


def test_a_feed_needs_a_broker():
    result = run("--feed", "sensors.raw")
    assert (result.exit_code, "needs --kafka" in result.stderr) == (2, True)
