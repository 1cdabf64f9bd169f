"""Incidents, the commands for sensors, and the live report, on both transports."""

import json
import time

import pytest

from streamfilter.pipeline.incidents.incident import Incident
from streamfilter.pipeline.messages import MessagePipeline
from streamfilter.service import commands, live_report
from streamfilter.service.broker import broker_for
from streamfilter.service.commands import Command
from streamfilter.service.incidents import incident_message
from streamfilter.simulation.plant import simulate
from tests.encodings.running import wave
from tests.pipeline.running import feed, pipeline
from tests.service.mqtt_rig import on_topics
from tests.service.rig import START
from tests.service.test_commands import invoke
from tests.support import wait_for

DECLARED = {"sensors": {"s1": {"max": 1e6}}}


def rows(count, broken=()):
    """Three sensors, of which s1 is out of its range in the `broken` rows."""
    values = simulate(count, 3, 0).values
    values[list(broken), 1] = 1e9
    return [
        {"time": START + t, **{f"s{n}": cell for n, cell in enumerate(row)}}
        for t, row in enumerate(values.tolist())
    ]


def as_messages(records):
    return [(b"pump", json.dumps(record).encode(), None, None) for record in records]


def of_range(incidents):
    return [each for each in incidents if each["cause"] == "range"]


def test_a_fault_on_kafka_from_its_opening_to_its_close(make_rig, tmp_path):
    rig = make_rig(metrics={"values": ["s1"]}, **DECLARED)
    sent, page = as_messages(rows(700, range(400, 520))), tmp_path / "page.html"

    def send(start, stop):
        rig.send(sent[start:stop])
        rig.drain()

    replica = rig.start()
    send(0, 450)
    assert replica.metric("open_incidents", kind="fault", sensor="s1", cause="range") == 1
    cleaned = json.loads(rig.read()[-1][1])
    assert replica.metric("sensor_raw") == replica.metric("sensor_raw", sensor="s1") == 1e9
    assert replica.metric("sensor_value") == pytest.approx(cleaned["s1"])
    for end in ("low", "high"):
        assert replica.metric(f"sensor_{end}") == pytest.approx(
            cleaned["quality"]["sensors"]["s1"][end]
        )
    invoke(rig, "control", "maintenance", "s1", "--for", "1h", "--note", "By the day shift.")
    replica.kill()

    replica = rig.start()
    send(450, 520)
    assert replica.metric("maintenance_share") == pytest.approx(1 / 3)
    assert replica.metric("open_incidents", sensor="s1") == 0
    assert {json.loads(m[1])["s1"] for m in rig.read()[450:]} == {1e9}
    invoke(rig, "control", "trust", "s1")
    assert replica.metric("maintenance_share") == 0

    told = [json.loads(line) for line in invoke(rig, "control", "incidents").splitlines()]
    assert told == [json.loads(m[1]) for m in rig.read("incidents")]
    opened, closed = of_range(told)
    assert (opened["id"], opened["end"], closed["readings"]) == (closed["id"], None, 50)
    maintenance, trust = (each for each in told if each["kind"] == "command")
    assert told.index(opened) < told.index(maintenance) < told.index(closed)
    assert maintenance["reason"] == "It is in maintenance for 1:00:00. By the day shift."
    assert (trust["cause"], trust["stream"], trust["sensors"]) == ("trust", "pump", ["s1"])

    invoke(rig, "report", "--since", "6h", "-o", page)
    assert "520 rows" in page.read_text()
    time.sleep(0.01)
    assert "longer --since" in invoke(rig, "report", "--since", "1ms", "-o", page, status=2)


def test_since_leaves_out_older_output_and_joins_tags_of_several_partitions(
    make_rig, client, tmp_path
):
    rig = make_rig(input={"format": "tags"}, kafka={"client": client})
    rig.create("output", 3)
    tags = [{"tag": tag, "time": r["time"], "value": r[tag]} for r in rows(300) for tag in [*r][1:]]
    cleaned, now = feed(pipeline("tags"), tags), int(1000 * time.time())
    stamped = [(*pair, now - 7_200_000 * (n < 300), None) for n, pair in enumerate(cleaned)]
    rig.send_to({n: stamped[n::3] for n in range(3)}, "output")
    invoke(rig, "report", "--since", "1h", "-o", tmp_path / "page.html")
    assert "200 rows" in (tmp_path / "page.html").read_text()


def test_on_mqtt_maintenance_ends_by_the_clock_and_the_page_stays_fresh(make_mqtt_rig, tmp_path):
    rig, page = make_mqtt_rig(**DECLARED), tmp_path / "page.html"
    sent = on_topics(as_messages(rows(500, range(400, 450))))
    assert "--watch" in rig.cli("report", "-o", page).output

    def told():
        return [json.loads(value) for _, value in rig.outputs("incidents")]

    broker = broker_for(rig.settings)
    follow = broker.follow

    def following(*given):
        """Sends the next part only once the watch listens, and has drawn the last."""
        batches, heard = follow(*given), []
        next(batches)
        for part in (sent[:300], sent[300:]):
            rig.send(part)
            while len(heard) < len(part):
                heard += next(batches)[0]
            yield heard, True
            heard = []

    broker.follow = following
    with rig.running() as metric:
        drawing = live_report.draw(rig.settings, broker, str(page), 3600, 1e-6)
        for count in (300, 500):
            next(drawing)
            assert f"{count} rows" in page.read_text()
        drawing.close()
        assert "location.reload" in page.read_text()
        assert [each["end"] is None for each in of_range(told())] == [True, False]
        assert rig.cli("control", "maintenance", "--for", "0.3s").exit_code == 0
        wait_for(lambda: told()[-1]["cause"] == "resume")
        assert metric("maintenance_share", stream="plant/pump") == 0
    assert [(each["cause"], each["sensors"]) for each in told()[-2:]] == [
        ("maintenance", []),
        ("resume", []),
    ]


@pytest.mark.parametrize("given", [{}, {"delay": 5}, {"format": "tags"}], ids=str)
def test_a_retired_sensor_closes_its_fault_and_passes_until_it_is_resumed(given):
    records, pipe = rows(600, range(400, 600)), pipeline(**given, **DECLARED)

    def s1(part):
        if "format" in given:
            part = [{"tag": s, "time": r["time"], "value": r[s]} for r in part for s in [*r][1:]]
        out = [json.loads(value) for _, value in feed(pipe, part)]
        return [m.get("s1", m.get("value")) for m in out if m.get("tag", "s1") == "s1"]

    assert 1e9 not in s1(records[:450])
    [record] = Command("retire", sensor="s1").apply(pipe.streams, 0)
    [closed] = pipe.streams.take_incidents()
    assert (record.sensors, closed.cause, closed.open) == (["s1"], "range", False)
    earlier, pipe = pipe, MessagePipeline(pipe.settings)
    pipe.restore(dict(earlier.snapshot()))
    assert s1(records[450:500]) == [1e9] * 50
    assert pipe.streams.columns()["s1"] == "retired"
    assert not Command("resume").apply(pipe.streams, 0)
    assert Command("resume", sensor="s1").apply(pipe.streams, 0)
    assert 1e9 not in s1(records[500:])


def test_maintenance_by_pattern_by_field_and_by_time():
    records, pipe = rows(500, range(400, 500)), pipeline(**DECLARED)
    feed(pipe, records[:400])

    def untouched(part, **added):
        return {json.loads(v)["s1"] == 1e9 for _, v in feed(pipe, [r | added for r in part])}

    [record] = Command("maintenance", sensor="s[12]", field="lifted").apply(pipe.streams, 0)
    assert record.sensors == ["s1", "s2"]
    assert untouched(records[400:420], lifted=True) == {True}
    assert untouched(records[420:440], lifted=False) == {False}
    Command("maintenance", seconds=60).apply(pipe.streams, 1000)
    assert commands.next_end(pipe.streams) == 1060
    assert not list(commands.end_maintenance(pipe.streams, 1059))
    assert untouched(records[440:460]) == {True}
    assert len(list(commands.end_maintenance(pipe.streams, 1060))) == 1
    assert untouched(records[460:480]) == {False}
    Command("resume").apply(pipe.streams, 0)
    assert untouched(records[480:], lifted=True) == {False}


def test_a_confirmed_fault_is_repaired_and_a_trusted_level_is_not():
    records, pipe = wave(1000), pipeline()
    shifted = [record | {"a": record["a"] + 15} for record in records]

    def flags(part):
        qualities = (json.loads(value)["quality"] for _, value in feed(pipe, part))
        return {quality["sensors"].get("a", {}).get("flag") for quality in qualities}

    flags(records[:900])
    assert not Command("confirm", sensor="*").apply(pipe.streams, 0)
    flags(shifted[900:920])
    [record] = Command("confirm", sensor="*").apply(pipe.streams, 0)
    assert (record.cause, record.sensors) == ("confirm", ["a"])
    assert flags(shifted[920:950]) == {"replaced"}
    Command("trust", sensor="a").apply(pipe.streams, 0)
    assert "replaced" not in flags(shifted[950:])


def test_a_wide_incident_is_cut_to_fit():
    wide = Incident.of_command("retire", "s", [f"sensor-{n}" for n in range(999)], "Why.", 1e9)
    value = incident_message(wide, 1000)[1]
    assert len(value) <= 1000
    assert (json.loads(value)["sensors"][0], json.loads(value)["reason"]) == ("sensor-0", "Why.")
