"""Cells such as `<0.5`, from an instrument at its limit of detection."""

import json

import numpy as np
import pandas as pd
import pytest

from streamfilter import Cleaner
from streamfilter.cli import main
from streamfilter.codecs.cells import bound
from streamfilter.filter.filter import Filter
from tests.pipeline.formats import plant, rewrite
from tests.pipeline.running import clean, feed, pipeline

CELLS = {0: "<0.5", 1: "<= 0,5", 250: ">5000.0", 251: " ≤.5", 252: "<0.5"}
FRAME = plant(300, 3, share=0).astype({"s1": object})
FRAME.loc[list(CELLS), "s1"] = list(CELLS.values())


@pytest.mark.parametrize(
    ("cell", "expected"),
    {
        "<0.5": (-1, 0.5),
        ">= -5": (1, -5),
        "≥1e3": (1, 1000),
        "<0,005": (-1, 0.005),
        ">2,419.6": (1, 2419.6),
        ">2.419,6": (1, 2419.6),
        "<1,000": (-1, 1000),
        ">1,000": (1, 1),
    }.items(),
)
def test_a_bound(cell, expected):
    assert bound(cell) == expected


@pytest.mark.parametrize("cell", ["<NA>", "<", "<.", "<LOD", "<1.2.3", "5<", 5, None])
def test_no_bound(cell):
    assert bound(cell)[0] == 0


@pytest.fixture
def sides(monkeypatch):
    """The side and the value of each cell of s1 that the filter was given."""
    seen, process = [], Filter.process

    def watch(self, rows, *more):
        censored = np.zeros(rows.values.shape) if rows.censored is None else rows.censored
        at = self.sensors.index("s1")
        seen.extend(zip(censored[:, at], rows.values[:, at], strict=True))
        return process(self, rows, *more)

    monkeypatch.setattr(Filter, "process", watch)
    return seen


def through_frame(frame):
    out = Cleaner().clean(frame)
    return list(out["s1"]), list(out["s1.flag"].notna())


def through_messages(format, batch):
    out = [json.loads(v) for _, v in feed(pipeline(format), rewrite(FRAME, format), batch)]
    own = [message for message in out if message.get("tag", "s1") == "s1"]
    return [m.get("s1", m.get("value")) for m in own], [
        "s1" in m["quality"]["sensors"] for m in own
    ]


@pytest.mark.parametrize(
    "way",
    [
        lambda: through_frame(FRAME),
        lambda: through_frame(FRAME.astype({"s1": "string"})),
        lambda: through_messages("json", 1),
        lambda: through_messages("json", 20),
        lambda: through_messages("tags", 50),
    ],
)
def test_it_reaches_the_filter_as_a_bound_and_goes_out_as_it_came(way, sides):
    cells, flagged = way()
    assert [(cells[row], flagged[row]) for row in CELLS] == [(c, False) for c in CELLS.values()]
    bounds = {row: found for row, found in enumerate(sides) if found[0]}
    assert bounds == dict.fromkeys(CELLS, (-1, 0.5)) | {250: (1, 5000)}


def test_a_held_bound_stays_a_bound(sides):
    out = clean([{"a": 1, "s1": "<0.5"}, {"a": 2}, {"a": 3, "s1": 2}], input={"on_change": True})
    assert sides == [(-1, 0.5), (-1, 0.5), (0, 2)]
    assert "s1" not in out[1]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "jsonl"])
def test_a_file_whose_column_is_mostly_bounds(suffix, tmp_path, sides):
    cells = ["<0,5" if row % 4 != 3 else "0,75" for row in range(40)]
    source, target = tmp_path / "lab.csv", tmp_path / f"out.{suffix}"
    FRAME[:40].assign(s1=cells).to_csv(source, sep=";", decimal=",", index=False)
    main(["clean", str(source), "-o", str(target)], standalone_mode=False)
    assert sides[:4] == [(-1, 0.5)] * 3 + [(0, 0.75)]
    out = {
        "csv": lambda: pd.read_csv(target, sep=None, engine="python"),
        "parquet": lambda: pd.read_parquet(target),
        "xlsx": lambda: pd.read_excel(target),
        "jsonl": lambda: pd.read_json(target, lines=True),
    }[suffix]()
    assert list(out["s1"][:3]) == cells[:3]
