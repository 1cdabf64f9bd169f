"""The tracker, on verdicts that are set by hand; and its way through the pipeline."""

import itertools

import numpy as np
import pytest

from streamfilter.base import archive
from streamfilter.base.verdicts import Cause, Flag, Status
from streamfilter.pipeline.incidents.incident import FIELDS, Incident
from streamfilter.pipeline.incidents.tracker import Tracker
from tests.pipeline.formats import plant, rewrite
from tests.pipeline.running import pipeline, records
from tests.report.recordings import START, perfect

ROWS = 1500


class Case:
    def __init__(self):
        self.raw, self.verdicts = perfect(np.random.default_rng(0).normal(size=(ROWS, 4)))
        self.times = START + 60.0 * np.arange(ROWS)

    def flag(self, rows, sensors, cause, flag=Flag.REPLACED, status=Status.REPAIRED):
        at = np.ix_(np.r_[rows], np.r_[sensors])
        self.verdicts.flag[at], self.verdicts.cause[at] = flag, cause
        self.verdicts.status[np.r_[rows]] = status
        return self

    def news(self, cuts=(), holes=True):
        """The tracker is stored and restored at each cut."""
        tracker, news = Tracker("kiln", holes), []
        for rows in itertools.starmap(slice, itertools.pairwise([0, *cuts, ROWS])):
            part = self.verdicts._make(field[rows] for field in self.verdicts)
            news += tracker.add("abcd", self.times[rows], self.raw[rows], part)
            stored, tracker = archive.pack("t", 1, tracker.state()), Tracker("kiln", holes)
            tracker.restore(archive.unpack("t", 1, stored))
        return news

    def closed(self, **given):
        news = self.news(**given)
        closed = [found for found in news if not found.open]
        assert sorted(n.id for n in news if n.open) == sorted({found.id for found in closed})
        return [(n.kind, "".join(n.sensors), n.cause, n.rows, n.readings) for n in closed]


def test_a_fault_opens_and_closes_once():
    opened, closed = (n.message() for n in Case().flag(slice(60, 120), 1, Cause.STUCK).news())
    assert tuple(opened) == FIELDS
    assert (opened["start"], opened["end"], opened["readings"]) == ("2026-03-01T01:00:00Z", None, 3)
    assert (closed["id"], closed["end"], closed["readings"]) == (
        opened["id"],
        "2026-03-01T01:59:00Z",
        60,
    )
    assert (closed["stream"], closed["sensors"], closed["cause"]) == ("kiln", ["b"], "stuck")


def test_a_fault_that_flickers_is_one_incident_and_a_lone_spike_is_none():
    rows = [100, 101, 110, 135, 200, 201, 202, 400]
    case = Case().flag(rows, 0, Cause.SENTINEL).flag(900, 0, Cause.SPIKE)
    assert case.closed() == [("fault", "a", "sentinel", (100, 400), 8)]


def test_a_lasting_fault_does_not_hide_among_earlier_spikes():
    case = Case().flag([100, 110, 120], 0, Cause.SPIKE).flag(slice(140, 200), 0, Cause.STUCK)
    assert case.closed() == [
        ("fault", "a", "spike", (100, 120), 3),
        ("fault", "a", "stuck", (140, 199), 60),
    ]


def test_a_kept_shift_is_a_fault_and_unusual_readings_are_a_doubt():
    case = Case().flag(slice(100, 150), 2, Cause.OFFSET, Flag.SUSPECT, Status.DOUBTFUL)
    case.flag(slice(400, 420), 3, Cause.UNUSUAL, Flag.SUSPECT, Status.DOUBTFUL)
    assert case.closed() == [
        ("fault", "c", "offset", (100, 149), 50),
        ("doubt", "d", None, (400, 419), 20),
    ]


def test_an_event_names_what_moved_and_a_stray_row_is_none():
    case = Case().flag(np.r_[200, 300:302, 500:560], 0, Cause.UNUSUAL, Flag.SUSPECT, Status.EVENT)
    case.raw[500:560] += [9, 0, 20, 0]
    assert case.closed() == [("event", "ca", None, (500, 559), 120)]


def test_gaps_that_start_together_are_one_incident():
    case = Case().flag(slice(100, 120), [0, 1], Cause.GAP).flag(slice(100, 180), 2, Cause.GAP)
    assert case.closed() == [("fault", "abc", "gap", (100, 179), 120)]


def test_empty_rows_and_a_hole_in_time_are_outages():
    case = Case().flag(slice(100, 200), slice(0, 4), Cause.GAP, Flag.IMPUTED, Status.NO_DATA)
    case.times[700:] += 86_400
    empty, hole = ("outage", "", None, (100, 199), 400), ("outage", "", None, (699, 700), 0)
    assert case.closed() == [empty, hole]
    assert case.news()[-1].reason == "No record came for 1 day, 0:01:00."
    assert case.closed(holes=False) == [empty]


def test_a_wrong_stamp_or_a_backfill_is_no_outage():
    case = Case()
    case.times[300] += 1e8
    case.times[600:603] -= 1e6
    assert case.closed() == []


@pytest.mark.parametrize("seed", range(3))
def test_batches_and_restarts_change_nothing(seed):
    rng, case = np.random.default_rng(seed), Case()
    for start, length in zip(rng.integers(0, 1000, 60), rng.geometric(0.2, 60), strict=True):
        cause = rng.choice([Cause.GAP, Cause.SPIKE, Cause.STUCK, Cause.UNUSUAL])
        status = rng.choice([Status.REPAIRED, Status.EVENT, Status.NO_DATA], p=[0.8, 0.1, 0.1])
        case.flag(slice(start, start + length), rng.choice(4, 2), cause, Flag.SUSPECT, status)
    assert len(case.closed()) > 5
    assert case.news(range(7, ROWS, 7)) == case.news()


def through(messages, format, size, **given):
    pipe, news = pipeline(format, **given), []
    for start in range(0, len(messages), size):
        keys, values = zip(*messages[start : start + size], strict=True)
        news += pipe.process(keys, values, keys).incidents
        parts, pipe = dict(pipe.snapshot()), pipeline(format, **given)
        pipe.restore(parts)
    return [found.message() for found in (*news, *pipe.flush().incidents)], pipe


@pytest.mark.parametrize(("format", "delay"), [("json", 0), ("json", 10), ("tags", 0)])
def test_the_pipeline_gives_them_with_ids_that_survive_restarts(format, delay):
    frame = plant(140, share=0)
    frame.loc[40:59, "s1"] = frame.loc[130:, "s2"] = -9999
    given = {"sensors": {name: {"missing": -9999} for name in ("s1", "s2")}, "delay": delay}
    news, pipe = through(rewrite(frame, format), format, 23, **given)
    assert news == through(rewrite(frame, format), format, 10**6, **given)[0]
    told = [(n["sensors"], n["start"], n["end"]) for n in news if n["cause"] == "sentinel"]
    time = frame["time"]
    assert told == [
        (["s1"], time[40], None),
        (["s1"], time[40], time[59]),
        (["s2"], time[130], None),
    ]
    assert ["s2"] in [found.sensors for found in pipe.streams.open_incidents()]


def test_an_incident_closes_when_its_sensor_is_retired_or_its_stream_evicted():
    frame = plant(100, sensors=2, share=0)
    frame.loc[3:, "s0"] = np.nan
    news, _ = through(rewrite(frame, "json"), "json", 50)
    assert [(n["sensors"], n["end"] is None) for n in news] == [(["s0"], True), (["s0"], False)]

    keyed = [(b"a" if n < 10 else b"b", v) for n, (_, v) in enumerate(rewrite(frame, "json"))]
    news, _ = through(keyed[:30], "json", 30, limits={"streams": 1, "idle": 5})
    assert [(n["stream"], n["end"]) for n in news] == [
        ("a", None),
        ("a", records(frame)[9]["time"]),
    ]


def test_a_command_is_an_incident_that_is_over_at_once():
    told = Incident.of_command("trust", "kiln", ["a"], "Recalibrated.", float(START)).message()
    assert (told["kind"], told["cause"]) == ("command", "trust")
    assert told["start"] == told["end"] == "2026-03-01T00:00:00Z"
