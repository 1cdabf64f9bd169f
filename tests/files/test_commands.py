"""`clean` and `fit`, as users run them."""

import gzip
import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import streamfilter
from streamfilter.cli import main
from streamfilter.files import input_file
from streamfilter.files.dataframe import read_frame
from tests.files.samples import as_csv, as_json_lines, with_line
from tests.pipeline.formats import FORMATS, plant, read_back, rewrite
from tests.support import wait_for

TABLE = plant(1200, 4)
SENSORS = list(TABLE)[1:]
for shift, sensor in enumerate(SENSORS):
    TABLE.loc[230 + shift :: 50, sensor] = None
CSV = as_csv(TABLE)
JSON_LINES = as_json_lines(TABLE)
COMMAND = [sys.executable, "-m", "streamfilter", "clean"]
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""  # a child of pytest itself would start from pytest's peak
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def expected():
    cleaned = streamfilter.clean(TABLE)
    assert (cleaned["quality.status"] == "repaired").any()
    return cleaned


def run(line, status=0, **options):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def files():
    return sorted(path.name for path in Path().iterdir())


def assert_same(found, expected):
    found, expected = (f.astype(object).where(f.notna(), None) for f in (found, expected))
    assert found.to_dict("list") == expected.to_dict("list")
    assert list(found) == list(expected)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        *(("csv", kind) for kind in ("csv", "tsv", "csv.gz", "parquet", "xlsx", "jsonl")),
        *((kind, "csv") for kind in ("parquet", "xlsx", "jsonl")),
        *((kind, kind) for kind in ("parquet", "jsonl")),
        ("parquet", "jsonl"),
    ],
)
def test_any_kind_of_file_gives_what_python_gives(given, wanted, expected, save, monkeypatch):
    monkeypatch.setattr(input_file, "BLOCK", 3000)
    if given == "xlsx":
        TABLE.to_excel("in.xlsx", index=False)
    else:
        save({"csv": CSV, "jsonl": JSON_LINES, "parquet": TABLE.to_parquet()}[given], f"in.{given}")
    run(f"clean in.{given} -o out.{wanted}")
    found = read_frame(f"out.{wanted}")
    assert_same(found.drop(columns="time"), expected.drop(columns="time"))
    assert pd.to_datetime(found.time).equals(pd.to_datetime(TABLE.time))
    assert files() == [f"in.{given}", f"out.{wanted}"]


def test_good_readings_and_text_keep_their_spelling(save):
    rows = ['2026-03-01,007,"a,""b""",1.50,1e3', "2026-03-02,008,=A1, x ,0.10000000000000000001"]
    save("\n".join(["time,serial,note,flow,level", *rows, ""]))
    lines = run("clean in.csv --mode flag").stdout.splitlines()[1:]
    assert [line[: len(row)] for line, row in zip(lines, rows, strict=True)] == rows


def test_a_raw_cell_cannot_run_as_a_formula(save):
    save(CSV + "2026-03-02T00:00:00Z,=1+1,2,3,4\n")
    run("clean in.csv -o out.csv")
    assert pd.read_csv("out.csv", dtype=str)["s0.raw"].iloc[-1] == "'=1+1"


def test_a_column_that_starts_as_text_is_found(save):
    save(as_csv(TABLE.assign(s0=TABLE.s0.astype(object).mask(TABLE.index < 1100, "Bad Input"))))
    assert "s0.flag" in run("clean in.csv").stdout


@pytest.mark.parametrize("format", FORMATS[1:])
def test_messages_are_recognised_and_keep_their_shape(format, save):
    table = TABLE[:300]
    keyed = format == "pi"  # its tag is named by the key alone
    save(b"\n".join(b"\t".join(pair) if keyed else pair[1] for pair in rewrite(table, format)))
    result = run("clean in.csv")
    assert f"Read as {format} messages" in result.stderr
    lines = [line.rpartition(b"\t")[::2] for line in result.stdout_bytes.splitlines()]
    assert_same(read_back(format, lines)[SENSORS], streamfilter.clean(table)[SENSORS])


def test_tag_messages_make_a_table_of_whole_rows(save, expected):
    save(b"\n".join(value for _, value in rewrite(TABLE, "kepware")), "in.jsonl")
    run("clean in.jsonl -o out.csv")
    columns = [*SENSORS, "quality.status", "s0.low"]
    assert_same(read_frame("out.csv")[columns], expected[columns])


@pytest.mark.parametrize("order", ["by time", "by tag", "newest first"])
def test_a_long_table_gives_the_wide_one(order, save):
    wide = TABLE[:400].assign(time=pd.date_range("2026-03-01", periods=400, freq="h"))
    long = wide.melt("time", var_name="tag")
    if order != "by tag":
        long = long.sort_values("time", ascending=order == "by time")
    save(as_csv(long, date_format="%d/%m/%Y %H:%M"))  # the 13th comes after the first 1000 rows
    result = run("clean in.csv -o out.csv")
    assert ("put in time order" in result.stderr) == (order != "by time")
    found = read_frame("out.csv").pivot(index="time", columns="tag", values="value")
    assert_same(found, streamfilter.clean(wide)[SENSORS])


def test_dates_that_never_show_their_order_need_the_option(save):
    save("time,tag,value\n01/02/2026 08:00,a,1.5\n01/02/2026 08:00,b,2.5\n")
    assert "--dates day-first" in run("clean in.csv", 2).stderr
    run("clean in.csv --dates day-first")


def test_stamps_are_known_by_their_look_and_cells_with_units_are_named(save):
    said = run("clean -", input="Zeitpunkt;a;b\n01.02.2026 08:00;1,5;20,1 °C\n").stderr
    assert re.search("time +Zeitpunkt", said)
    assert "Too few records to learn from" in said
    assert "bare numbers: b (°C)" in said


@pytest.mark.parametrize("broken", ['5, "s0": 2}', '{"s0": 1,'])
def test_a_broken_first_line_is_only_a_dead_letter(broken):
    assert "Dead letters: 1" in run("clean -", input=f"{broken}\n{JSON_LINES}").stderr


def test_the_columns_and_the_summary_go_to_standard_error(save, expected):
    save(as_csv(TABLE.assign(note="dry", setpoint=TABLE.s0)))
    save("sensors: {s11: {min: 0}}", "c.yaml")
    result = run("clean in.csv -o out.csv -c c.yaml --ignore set* --report r.html")
    said = " ".join(result.stderr.split())
    repaired = (expected["quality.status"] == "repaired").sum()
    for words in ("sensor s0, s1, s2, s3", "text note", "ignored setpoint", f"{repaired} repaired"):
        assert words in said
    assert "'s11', but no column has that name. Did you mean 's1'?" in said
    assert (result.stdout, files()) == ("", ["c.yaml", "in.csv", "out.csv", "r.html"])


def test_bad_json_lines_become_dead_letters(save):
    save(with_line(JSON_LINES, 3, '{"s0": 1,').encode() + b'{"s0": "\xff"}\n', "in.jsonl")
    assert "Dead letters: 2" in run("clean in.jsonl -o out.jsonl").stderr
    letters = map(json.loads, Path("out.jsonl.dead-letters.jsonl").read_text().splitlines())
    assert [(d["line"], d["reason"], d.get("text") or d["base64"]) for d in letters] == [
        (3, "not_json", '{"s0": 1,'),
        (1202, "not_json", "eyJzMCI6ICL/In0="),
    ]
    assert len(read_frame("out.jsonl")) == len(TABLE)
    assert '"line":3' in run("clean in.jsonl").stderr

    save(JSON_LINES, "in.jsonl")
    run("clean in.jsonl -o out.jsonl")
    assert files() == ["in.jsonl", "out.jsonl"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (with_line(CSV, 1190, "2026-03-02,1,2,3,4,5"), "--report r.html", "in.csv, line 1190"),
        ('{"a": 1\n{"b"\n', "", "line 1: .* No line of the file is a record"),
        ("name,town\nA,B\n", "", "found no sensor among 'name', 'town'"),
        (CSV, "--model in.csv", "not a streamfilter model"),
        (CSV, "--stream pump", "there is no column 'pump'"),
        (CSV, "--format xml", "Give one of .*json"),
        (CSV, "--report in.csv", "would be overwritten"),
        (CSV, "--report gone/r.html", "cannot write gone/r.html"),
        (CSV, "-o out.xls", "cannot write .xls"),
        (CSV, "-o folder/", "names a folder"),
        (CSV, "--sensors s0,s1", "Repeat that option"),
    ],
    ids=range(11),
)
def test_a_mistake_gives_status_2_and_leaves_the_old_output(content, options, message, save):
    save(content)
    old = save("old", "out.csv")
    assert re.search(message, run(f"clean in.csv -o out.csv {options}", 2).stderr)
    assert (old.read_text(), files()) == ("old", ["in.csv", "out.csv"])


@pytest.mark.parametrize("command", ["clean", "fit"])
def test_mended_dead_letters_are_not_taken_for_stale_ones(command, save):
    mended = save(JSON_LINES, "out.dead-letters.jsonl")
    assert "would be overwritten" in run(f"{command} {mended.name} -o out", 2).stderr
    assert mended.read_text() == JSON_LINES


def test_a_fitted_model_cleans_from_the_first_record(save):
    save(as_csv(TABLE[:1000]))
    save("model: plant.model\nrefit: {frozen: true}\ninput: {format: kepware}", "c.yaml")
    run("fit in.csv -o plant.model -c c.yaml")
    found = run("clean - -c c.yaml", input=gzip.compress(as_csv(TABLE[1000:]).encode())).stdout
    assert "warming_up" not in found
    assert "repaired" in found
    renamed = as_csv(TABLE[1000:].rename(columns={"s2": "S2"}))
    assert "get no readings here: s2." in run("clean - -c c.yaml", input=renamed).stderr


@pytest.mark.parametrize("rows", [0, 5])
def test_fit_refuses_too_few_records(rows, save):
    save(as_csv(TABLE[:rows]))
    assert "in.csv" in run("fit in.csv -o plant.model", 2).stderr
    assert files() == ["in.csv"]


@pytest.mark.parametrize("text", [CSV, JSON_LINES], ids=["csv", "jsonl"])
def test_a_live_pipe_answers_each_line(text, save):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": ENVIRONMENT, "text": True}
    lines = text.splitlines(keepends=True)
    with subprocess.Popen([*COMMAND, "-"], **pipes) as process:
        answers = []
        for sent in (lines[:3], lines[3:4], lines[4:5]):
            print(*sent, sep="", end="", file=process.stdin, flush=True)
            answers += [process.stdout.readline() for _ in sent]
        process.stdin.close()
    assert process.returncode == 0
    assert "".join(answers) == run("clean -", input="".join(lines[:5])).stdout


def test_a_terminal_shows_a_bar_and_sigterm_leaves_nothing():
    screen, terminal = pty.openpty()
    pipes = {"stdin": subprocess.PIPE, "stderr": terminal, "env": ENVIRONMENT | {"TERM": "xterm"}}
    with subprocess.Popen([*COMMAND, "-", "-o", "out.csv"], **pipes) as process:
        os.close(terminal)
        process.stdin.write(CSV.encode())
        process.stdin.flush()
        shown = b""
        while b"1,200 records" not in shown:
            shown += os.read(screen, 1000)
        wait_for(files)
        process.send_signal(signal.SIGTERM)
        with suppress(OSError):
            while os.read(screen, 1000):
                pass
    os.close(screen)
    assert (process.returncode, files()) == (143, [])


@pytest.mark.parametrize("text", [CSV, JSON_LINES], ids=["csv", "jsonl"])
def test_ten_times_the_file_takes_no_more_memory(text, save):
    padded = text.replace("2026-", " " * 1000 + "2026-").splitlines(keepends=True)
    peaks = []
    for copies in (5, 50):  # about 6 and 60 MB
        save(padded[0] + "".join(padded[1:]) * copies)
        line = [sys.executable, "-c", PEAK, *COMMAND, "in.csv", "-o", os.devnull]
        peaks.append(int(subprocess.check_output(line, env=ENVIRONMENT)))
    assert peaks[1] < 1.1 * peaks[0]


def test_a_header_that_is_one_name_short_is_pointed_out():
    assert "one cell more" in run("clean -", input="n,a\n1,4,9\n2,4,0\n3,4,1\n").stderr
