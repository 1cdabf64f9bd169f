"""Faults are laid over a plant, cleaned in each shape of file, and counted back."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROWS = 1200
LAID = {  # downtime, incidents, failures, MTTR, MTBF
    "flow": (102, 4, 2, 50, 550),
    "temp": (10, 1, 1, 10, 1190),
    "level": (0, 0, 0, None, None),
}


@pytest.fixture
def plant(run):
    """The stream is frozen before its first fit, so only the rules flag it."""
    Path("rules.yaml").write_text("sensors: {temp: {max: 100}}\nrefit: {frozen: true}")
    values = np.random.default_rng(0).uniform(49, 51, (ROWS, 3)).round(4)
    frame = pd.DataFrame(values, columns=list(LAID))
    frame.loc[np.r_[300:340, 500, 502, 980:1040], "flow"] = np.nan
    frame.loc[700:709, "temp"] = 900.0
    stamps = pd.date_range("2026-03-01", periods=ROWS, freq="10min").strftime("%Y-%m-%dT%H:%M:%SZ")
    return frame.assign(time=stamps)


def long(frame):
    return frame.melt("time", var_name="tag").dropna().sort_values("time", kind="stable")


def save(frame, path):
    if path.endswith(".csv"):
        return frame.to_csv(path, index=False)
    return frame.to_json(path, orient="records", lines=True)


def indicators(report, stream=""):
    names = "downtime", "incidents", "failures", "mttr", "mtbf"
    rows = [row for row in json.loads(report)["sensors"] if row["stream"] == stream]
    assert {row["seconds_per_record"] for row in rows} == {600}
    return [(row["sensor"], tuple(row[name] for name in names)) for row in rows]


@pytest.mark.parametrize(
    ("shape", "source", "target"),
    [
        (pd.DataFrame, "in.csv", "out.csv"),
        (pd.DataFrame, "in.csv", "out.parquet"),
        (pd.DataFrame, "in.jsonl", "out.jsonl"),
        (long, "in.csv", "out.csv"),
        (long, "in.csv", "out.jsonl"),
        (long, "in.jsonl", "out.jsonl"),
    ],
)
def test_the_indicators_match_the_faults_worst_first(run, plant, shape, source, target):
    save(shape(plant), source)
    run(f"clean {source} -o {target} -c rules.yaml{' --format tags' * (shape is long)}")
    assert indicators(run(f"health {target} --json")) == list(LAID.items())


def test_messages_with_several_tags(run, plant):
    messages = (
        {"name": "kiln", "timestamp": row.pop("time"), "fields": row.dropna().to_dict()}
        for _, row in plant.drop(columns="temp").iterrows()
    )
    Path("in.jsonl").write_text("\n".join(map(json.dumps, messages)))
    run("clean in.jsonl -o out.jsonl -c rules.yaml --format telegraf")
    found = indicators(run("health out.jsonl --json --format telegraf"))
    assert found == [(f"kiln.{name}", LAID[name]) for name in ("flow", "level")]


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_interleaved_streams_are_counted_apart(run, plant, kind):
    both = pd.concat([plant.assign(line="a"), plant.assign(line="b")]).sort_index(kind="stable")
    save(both, f"in.{kind}")
    run(f"clean in.{kind} -o out.{kind} -c rules.yaml --stream line")
    assert indicators(run(f"health out.{kind} --stream line --json"), "b") == list(LAID.items())
    assert ("b: flow" if kind == "csv" else "--stream") in run(f"health out.{kind}")
    assert "'lines'" in run(f"health out.{kind} --stream lines", status=2)


def test_each_key_of_a_saved_topic_is_a_stream(run, plant):
    records = plant.to_json(orient="records", lines=True).splitlines()
    Path("in.jsonl").write_text("".join(f"a\t{record}\nb\t{record}\n" for record in records))
    run("clean in.jsonl -o out.jsonl -c rules.yaml")
    assert indicators(run("health out.jsonl --json"), "b") == list(LAID.items())


def test_words_periods_and_thresholds(run, plant):
    save(plant.assign(spare=np.nan), "in.csv")
    run("clean in.csv -o out.csv -c rules.yaml")
    words = " ".join(run("health out.csv --period 1d").split())
    assert "2 of 4 sensors had failures" in words and "next 24 h" in words
    assert "flow 17 h 8.5% 4 2 8.33 h 3.82 d gap" in words and "never had a reading" in words
    worst = json.loads(run("health out.csv --period 100 --lasting 1 --json"))["sensors"][0]
    assert worst["failures"] == 4 and worst["forecast"]["period"] == 100
    assert worst["forecast"]["low"] <= worst["forecast"]["downtime"] <= worst["forecast"]["high"]
    assert "needs 4 periods" in run("health out.csv --period 30d")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a,b\n1,2\n", "", "has no flags"),
        ('{"a": 1}\n', "", "has no flags"),
        ('{"a": 1}\n{"a": \n', "", "line 2"),
        ("a,a.flag,a.cause\n1,broken,\n", "", "'a.flag' holds 'broken'"),
        ('{"v": 1, "quality": {"sensors": {"TT1": {"flag": "replaced"}}}}', "", "--format"),
        ("a,a.flag,a.cause\n", "", "no records"),
        ("a,a.flag,a.cause\n1,,\n2,,\n", "--period 1d", "Give --period in records"),
        ("a,a.flag,a.cause\n1,,\n", "--period soon", "such as 500 or 7d"),
    ],
)
def test_bad_input_is_named(run, text, options, cause):
    assert cause in run(f"health - {options}", status=2, stdin=text)
