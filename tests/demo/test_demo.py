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


def test_the_summary_tells_what_was_replaced_from_what_was_kept():
    plant, verdicts = run_reactor(), demo.clean(run_reactor(), demo.settings_for(None), None)
    faulty = plant.readings != plant.truth
    changed = verdicts.value != plant.readings
    pattern = r"([\d,]+) of ([\d,]+) replaced or filled, ([\d,]+) flagged and kept, ([\d,]+) missed"
    figures = re.search(pattern, run().stdout).groups()
    replaced, total, kept, missed = (int(figure.replace(",", "")) for figure in figures)
    assert (replaced, total) == ((changed & faulty).sum(), faulty.sum())
    assert replaced + kept + missed == total
    assert kept > missed


def test_looking_ahead_finds_one_event_and_changes_none_of_its_readings():
    run("--save", "plant.csv")
    CliRunner().invoke(main, "clean plant.csv -o clean.csv --incidents incidents.csv")
    raw, cleaned, incidents = map(pd.read_csv, ("plant.csv", "clean.csv", "incidents.csv"))
    assert (incidents["kind"] == "event").sum() == 1
    pd.testing.assert_frame_equal(cleaned.loc[EVENT, raw.columns], raw.loc[EVENT])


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
