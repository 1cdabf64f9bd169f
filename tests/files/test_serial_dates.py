"""A spreadsheet's serial days reach the filter as times, where they can be told from seconds."""

import numpy as np
import pytest

from streamfilter.codecs.stamps import StampReader, are_serial_days, restamped
from streamfilter.config.settings import Settings
from streamfilter.files.dead_letters import DeadLetters
from streamfilter.files.input_file import InputFile
from streamfilter.files.job import Job
from streamfilter.pipeline.stream import Stream

MIDNIGHT = np.datetime64("2026-03-11", "s").astype(float)  # day 46092
N = np.arange(50)


@pytest.mark.parametrize(
    ("heading", "column", "known"),
    [
        ("Date", 46092.0 + N, True),
        ("DateTime", (46092 + N / 24).round(2), True),
        ("time", 46092 + N / 86400, True),
        ("time", (46092 + N / 144).round(5), True),
        ("time", 46092 + N * 0.04, False),  # seconds since midnight, at 25 Hz
        ("time", 46092 + N * 1.000123, False),
        ("time_updated", 46092.0 + N, False),
        ("date", 20260311.0 + N, False),
    ],
)
def test_when_they_are_known(heading, column, known):
    assert are_serial_days(heading, column) == known


def test_every_form_gives_the_same_time():
    reader, noon = StampReader("serial"), MIDNIGHT + 43_200
    forms = [46092.5, "46092.5", "46092 0.5", "46092 12:00:00", "2026-03-11T12:00:00"]
    assert [*reader.times(forms), *reader.times([46092.5])] == [noon] * 6
    assert reader.seconds(" ") is None and restamped("46092.5", noon, noon + 21_600) == "46092.75"


@pytest.mark.parametrize(
    "form", ["Date,flow|{0}", "Date,Time,flow|46092,{1}", "date,tag,value|{0},a"]
)
def test_a_files_rows_get_real_times(form, tmp_path, monkeypatch):
    header, row = form.split("|")
    rows = [f"{row.format(46092 + n / 144, n / 144)},{n % 7}.5" for n in range(50)]
    (path := tmp_path / "log.csv").write_text("\n".join([header, *rows]))
    seen, batch = [], Stream.batch

    def spy(*given, **more):
        seen.extend((made := batch(*given, **more)).rows.times)
        return made

    monkeypatch.setattr(Stream, "batch", spy)
    with InputFile(path, Settings().file) as source:
        Job(source, Settings(), DeadLetters(None)).read(lambda: None)
    assert seen == list(MIDNIGHT + 600 * N)
