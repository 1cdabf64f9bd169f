"""`streamfilter report` and `clean --incidents`."""

import base64
import json
import re
import zlib

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from streamfilter.cli import main
from tests.pipeline.formats import plant, rewrite


def run(*arguments, status=0):
    done = CliRunner().invoke(main, list(map(str, arguments)))
    assert done.exit_code == status, done.output
    return done.output


def faults(page):
    packed = re.search(r'id="content">(.*?)<', page.read_text("utf-8"))[1]
    content = json.loads(zlib.decompress(base64.b64decode(packed)))
    assert {stream["rows"] for stream in content["streams"]} == {400}
    return {i["id"]: i for i in content["incidents"] if i["kind"] == "fault"}


def recording():
    frame = plant(400, share=0)
    frame.loc[250:279, "s1"] = np.nan
    frame.loc[390:, "s2"] = np.nan
    frame.loc[320, "s3"] = 1e30
    return frame


@pytest.mark.parametrize(
    ("shape", "suffix"),
    [("wide", suffix) for suffix in ("csv", "parquet", "jsonl", "xlsx")]
    + [("long", "csv"), ("fleet", "csv")]
    + [(format, "jsonl") for format in ("json", "tags", "kepware", "telegraf")],
)
def test_a_cleaned_file_is_drawn_as_it_was_when_cleaned(shape, suffix, tmp_path):
    frame, source, options = recording(), tmp_path / "in", []
    if shape == "fleet":
        frame, options = pd.concat([frame.assign(unit=u) for u in "ab"]), ["--stream", "unit"]
    if shape in ("wide", "long", "fleet"):
        frame = frame.melt("time", var_name="tag") if shape == "long" else frame
        frame.to_csv(source, index=False)
    else:
        source.write_bytes(b"\n".join(value for _, value in rewrite(frame, shape)))
    out, first, second = (tmp_path / name for name in (f"out.{suffix}", "a.html", "b.html"))
    run("clean", source, "-o", out, "--report", first, *options)
    run("report", out, "-o", second, *options)
    assert any(found["start"] == 250 for found in faults(second).values())
    assert faults(second) == faults(first)


def test_a_file_that_was_not_cleaned_is_refused(tmp_path):
    recording().to_csv(tmp_path / "in.csv")
    recording().to_json(tmp_path / "in.jsonl", orient="records", lines=True)
    for name in ("in.csv", "in.jsonl"):
        assert "has no flags" in run("report", tmp_path / name, "-o", tmp_path / "a", status=2)
    assert not (tmp_path / "a").exists()


def test_incidents_are_rows_or_messages_with_the_pages_ids(tmp_path):
    frame, source, page = recording(), tmp_path / "in.parquet", tmp_path / "a.html"
    frame.rename(columns={"s1": "=s1"}).to_parquet(source)
    for name in ("i.csv", "i.jsonl"):
        run("clean", source, "-o", tmp_path / "o", "--incidents", tmp_path / name, "--report", page)
    rows = pd.read_csv(tmp_path / "i.csv", keep_default_na=False).query("cause == 'gap'")
    assert rows[["sensors", "start", "end", "readings"]].to_numpy().tolist() == [
        ["'=s1", frame["time"][250], frame["time"][279], 30],
        ["s2", frame["time"][390], "", 10],
    ]
    messages = pd.read_json(tmp_path / "i.jsonl", lines=True, dtype=False).query("cause == 'gap'")
    assert messages["id"].tolist() == rows["id"].iloc[[0, 0, 1]].tolist()
    assert {*rows["id"]} <= {*faults(page)}
