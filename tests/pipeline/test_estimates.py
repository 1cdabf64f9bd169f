"""The estimate of a reading that is kept is written on every path."""

import json

import numpy as np
import pandas as pd
import pytest

from streamfilter import Cleaner
from streamfilter.base.verdicts import Cause, Flag
from streamfilter.cli import main
from streamfilter.filter.filter import Filter
from tests.pipeline.formats import plant, rewrite
from tests.pipeline.running import clean, feed, pipeline, records

FRAME = plant(60, 2, share=0)
FRAME.loc[[30, 31], "s1"] = [1000.5, 1001.25]
FRAME.loc[40, "s1"] = np.nan
EXPECTED = {30: 7, 31: 7.75}


@pytest.fixture(autouse=True)
def doubting(monkeypatch):
    """A filter that keeps readings over 1,000, and estimates them as 993.5 less."""
    process = Filter.process

    def doubt(self, rows):
        verdicts, high = process(self, rows), rows.values > 1000
        verdicts.flag[high], verdicts.cause[high] = Flag.SUSPECT, Cause.OFFSET
        verdicts.estimate[:] = np.where(high, rows.values - 993.5, np.nan)
        return verdicts

    monkeypatch.setattr(Filter, "process", doubt)


def estimates(rows):
    entries = enumerate(row["quality"]["sensors"].get("s1", {}) for row in rows)
    return {at: entry["estimate"] for at, entry in entries if "estimate" in entry}


def test_in_records_one_by_one_and_in_bulk():
    singly, bulk = (feed(pipeline(output={"codes": "qartod"}), records(FRAME), n) for n in (1, 20))
    assert singly == bulk
    assert estimates(json.loads(value) for _, value in bulk) == EXPECTED
    assert json.loads(bulk[30][1])["s1"] == 1000.5


def test_in_tags():
    out = clean(rewrite(FRAME, "tags"), "tags")
    assert estimates(message for message in out if message["tag"] == "s1") == EXPECTED


def test_in_wide_and_long_tables():
    wide = Cleaner().clean(FRAME)
    assert wide["s1.estimate"].dropna().to_dict() == EXPECTED
    assert "s1.estimate.flag" not in Cleaner().clean(wide)
    long = Cleaner().clean(FRAME.melt("time").sort_values("time", kind="stable"))
    assert long["value.estimate"].dropna().tolist() == [*EXPECTED.values()]


def test_from_a_table_to_json_and_back(tmp_path):
    csv, lines, out = (str(tmp_path / name) for name in ("a.csv", "a.jsonl", "b.csv"))
    FRAME.to_csv(csv, index=False)
    main(["clean", csv, "-o", lines, "--live"], standalone_mode=False)
    assert estimates(map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())) == EXPECTED
    FRAME.to_json(lines, orient="records", lines=True)
    main(["clean", lines, "-o", out, "--live"], standalone_mode=False)
    assert pd.read_csv(out)["s1.estimate"].dropna().to_dict() == EXPECTED
