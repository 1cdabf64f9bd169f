"""Input and circumstances that break other tools. The broker's absence is in test_faults.py."""

import json
import time

from tests.service.rig import messages, patched, undisturbed
from tests.support import wait_for

STALLING = """
import time
from streamfilter.service import recovery

def stall(pipeline, entry, process=recovery.process, pauses=[5]):
    time.sleep(pauses.pop() if pauses else 0)
    return process(pipeline, entry)

recovery.process = stall
"""


def test_bad_messages_become_dead_letters_and_tombstones_pass(make_rig, client):
    rig = make_rig(kafka={"client": client}, limits={"message_bytes": 100_000})
    bad = [b"\xff not JSON", b'{"a": "%b"}' % (b"x" * 200_000), b"[" * 5000 + b"]" * 5000]
    good, now = messages(4), int(1000 * time.time())
    broken = [(b"k", value, now, [("trace", b"7")]) for value in bad]
    tombstone = (b"unit-0", None, now, [("why", b"sold")])
    rig.send([*good[:2], *broken, tombstone, *good[2:]])
    replica = rig.start()
    rig.drain()
    output, letters = rig.read(), rig.read("dead_letter")
    assert output.pop(2) == tombstone
    assert [m[:2] for m in output] == undisturbed(rig.settings, good)
    assert [m[:2] for m in letters] == [m[:2] for m in broken]
    for offset, (*_, headers) in enumerate(letters, 2):
        facts = {name.removeprefix("streamfilter."): text.decode() for name, text in headers}
        assert (facts["trace"], facts["offset"], facts["timestamp"]) == ("7", str(offset), str(now))
        assert facts["detail"]
        assert replica.metric("dead_letters_total", reason=facts["reason"]) == 1
    assert replica.metric("passed_through_total", reason="tombstone") == 1


def test_what_fits_no_topic_is_set_aside_in_pieces(make_rig, client):
    rig = make_rig(kafka={"client": client})
    for role in ("output", "dead_letter"):
        rig.create(role, 1, {"max.message.bytes": "20000"})
    large = json.dumps({"flow": 1, "note": "n" * 50_000}).encode()
    rig.send([(b"k", large, None, None), (b"K" * 30_000, b"junk", None, None), *messages(300)])
    rig.start()
    rig.drain()
    assert len(rig.read()) == 300
    joined = {}
    for _, value, _, headers in rig.read("dead_letter"):
        facts = dict(headers)
        part = facts["streamfilter.offset"], facts["streamfilter.piece"].split()[0]
        joined[part] = joined.get(part, b"") + value
    assert (joined[b"0", b"value"], joined[b"1", b"value"]) == (large, b"junk")
    assert len(json.loads(joined[b"1", b"envelope"])["key"]) == 40_000  # in Base64


def test_a_stall_past_the_poll_interval_causes_no_rebalance(make_rig, client):
    timing = {
        "session.timeout.ms": 2000,
        "heartbeat.interval.ms": 300,
        "max.poll.interval.ms": 2500,
    }
    rig = make_rig(kafka={"client": client, "options": timing})
    replica = rig.start(command=patched(STALLING)).await_ready()
    rig.send(sent := messages(300))
    rig.drain()
    assert rig.outputs() == rig.expected(sent)
    assert len(replica.said("took over")) == len(replica.said("ready")) == 1


def test_floods_of_keys_and_field_names_stay_bounded(make_rig):
    rig = make_rig(
        limits={"streams": 50, "sensors": 40, "idle": 20_000},
        metrics={"max_streams": 5, "max_sensors": 20},
    )
    replica = rig.start().await_ready()
    fields = [(b"one", b'{"f%d": 1.5}' % n, None, None) for n in range(3000)]
    keys = [(b"k%d" % n, b'{"flow": 1.5}', None, None) for n in range(100_000)]
    series = set()
    for flood in (fields, keys[:50_000], keys[50_000:]):
        rig.send(flood)
        rig.drain()
        series |= {(s.labels.get("stream"), s.labels.get("sensor")) for s in replica.samples()}
    assert len({stream for stream, _ in series} - {None, "(other)"}) == 5
    assert len({pair for pair in series if pair[1] not in (None, "(other)")}) <= 20
    assert replica.metric("streams") == 50
    assert replica.metric("streams_evicted_total") > 0
    assert replica.metric("passed_through_total", reason="streams") > 0
    assert replica.metric("process_resident_memory_bytes") < 1 << 30
    assert rig.outputs() == rig.expected(fields + keys)


def test_damaged_state_is_refused_with_the_cause(make_rig):
    rig = make_rig()
    replica = rig.start()
    wait_for(lambda: replica.metric("commits_total"))
    rig.send(messages(50))
    rig.drain()
    replica.stop()
    written = rig.read("state")
    first = written[: [key for key, *_ in written].index(b"checkpoint") + 1]
    cut = [(b"checkpoint", first[-1][1][:-9], None, None)]
    for damage, cause in [(cut, "cut short"), (first, "ends at offset 0")]:
        rig.send_to({0: damage}, "state")
        result = rig.cli("run", "--metrics-port", "0")
        assert result.returncode == 2
        assert cause in result.stderr.splitlines()[-1]
    assert len(rig.read()) == 50


def test_new_partitions_are_taken_on_and_the_output_grows(make_rig, client):
    rig = make_rig(kafka={"client": client})
    rig.start().await_ready()
    rig.cluster.grow(rig.settings.kafka.input, 2)
    wait_for(lambda: rig.cluster.partitions(rig.settings.kafka.topic("state")) == 2)
    rig.partitions, rig.producer = 2, rig.cluster.producer()
    rig.send(sent := messages(20, keys=8))
    rig.drain()
    assert rig.outputs() == rig.expected(sent)


def test_no_counter_falls_when_a_partition_moves_away(make_rig, client):
    rig = make_rig(partitions=2, kafka={"client": client}, metrics={"max_streams": 3})
    first = rig.start()
    rig.send([m for key, *rest in messages(20, keys=8) for m in [(key, *rest), (key, *[None] * 3)]])
    rig.drain()

    def counters():
        samples = [s for s in first.samples() if s.name.endswith("_total")]
        return {(s.name, *s.labels.values()): s.value for s in samples if "process" not in s.name}

    before = counters()
    rig.start()
    wait_for(lambda: first.metric("partitions") == 1)
    after = counters()
    assert before["streamfilter_passed_through_total", "tombstone"] == 160
    shared = [key for key in before if key in after or "(other)" in key]
    assert len(shared) > 20
    assert {key: after.get(key) for key in shared} == {key: before[key] for key in shared}


def test_slow_work_is_never_left_in_the_journal(make_rig):
    rig = make_rig()
    rig.start(command=patched(STALLING)).await_ready()
    for journalled in (False, True):
        rig.send(messages(3)[:1])
        rig.drain()
        assert any(m[0].startswith(b"journal") for m in rig.read("state")) == journalled
