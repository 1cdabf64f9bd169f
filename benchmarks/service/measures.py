"""Each measure takes a maker of rigs, and yields the rows of a table."""

import os
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from streamfilter.filter.filter import Filter
from streamfilter.pipeline.messages import MessagePipeline
from streamfilter.service.interfaces import Position
from streamfilter.service.kafka import topics
from streamfilter.service.kafka.client import DEFAULT_LIMIT, CommittedOffset
from streamfilter.service.recovery import cleaning_settings
from streamfilter.service.state_log import Checkpoint, StateLog
from tests.broker.mosquitto import Mosquitto
from tests.service.mqtt_rig import MqttRig, on_topics
from tests.service.rig import CLIENTS, records
from tests.support import wait_for

HERE = Path(__file__).parent
SEED = 404
CORES = sorted(os.sched_getaffinity(0))


def plant(rows, keys=1):
    """Messages of 16 sensors. Each key replays its own stretch of one long recording."""
    values = [msgspec.json.encode(row) for row in records(max(rows, 100_000), 16, SEED)]
    return _stretches(values, rows, [k * (len(values) - rows) // keys for k in range(keys)])


def _stretches(values, rows, starts):
    named = [(b"unit-%d" % k, start) for k, start in enumerate(starts)]
    return [(key, values[start + t], None, None) for t in range(rows) for key, start in named]


def _give_a_past(rig, values, starts):
    """Write the state that each key would have after the recording up to its start."""
    rig.create("state", 1, topics.STATE)
    elder, fleet, done = MessagePipeline(rig.settings), MessagePipeline(rig.settings), 0
    for k, start in enumerate(starts):
        past, done = values[done:start], start
        elder.process([None] * len(past), past, past)
        fleet.process([b"unit-%d" % k], past[-1:], [None])
        snapshot = elder.streams.export()[""]
        fleet.streams.by_name[f"unit-{k}"].filter = Filter.restore(snapshot, rig.settings)
    kafka, settings = rig.settings.kafka, cleaning_settings(rig.settings)
    names = {"group": kafka.group_id, "input": kafka.input, "source": kafka.input}
    head = Checkpoint(Position(names, {"source": 0, "control": 0}), settings)
    for key, value in StateLog({}, DEFAULT_LIMIT).checkpoint(head, fleet.snapshot(), whole=True):
        rig.send([(key, value, None, None)], "state")


def send(rig, messages):
    for at in range(0, len(messages), 100_000):
        rig.send(messages[at : at + 100_000])


def pinned(core=-1):
    return lambda: os.sched_setaffinity(0, {CORES[core]})


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def rate(rig, process, warm, total):
    """Records for each CPU-second of the process, from its first commit past `warm` to its last."""
    with closing(rig.cluster.consumer()) as consumer:

        def reached(offset):
            assert process.poll() is None, "the process ended"
            at = (consumer.committed(rig.tp("input")) or CommittedOffset(0)).offset
            return at >= offset and (at, cpu_seconds(process))

        first, last = (wait_for(lambda at=at: reached(at), 1800) for at in (warm, total))
    return (last[0] - first[0]) / (last[1] - first[1])


def _ours(make_rig, messages, warm, client="confluent-kafka"):
    send(rig := make_rig(kafka={"client": client}), messages)
    speed = rate(rig, rig.start(preexec_fn=pinned()).process, warm, len(messages))
    rig.replicas[0].kill()
    return speed


def _peer(make_rig, messages, warm, python, script):
    send(rig := make_rig(), messages)
    rig.create("output", 1)
    kafka = rig.settings.kafka
    command = [python, HERE / script, kafka.servers, kafka.input, kafka.output, kafka.group_id]
    with subprocess.Popen(command, cwd=rig.folder, preexec_fn=pinned()) as process:
        try:
            return rate(rig, process, warm, len(messages))
        finally:
            process.kill()


def throughput(make_rig, options):
    """Topic to topic, exactly once, beside each peer."""
    yield "client", "records per CPU-second", "peer", "its records per CPU-second", "ratio"
    messages, warm = plant(400_000), 20_000
    for client, peer, python, script in [
        ("confluent-kafka", "Quix Streams, stateful pass-through", options.quix, "quix_peer.py"),
        ("kafka-python", "bare transactional copy loop", sys.executable, "copy_peer.py"),
    ]:
        ours = _ours(make_rig, messages, warm, client)
        if python:
            theirs = _peer(make_rig, messages, warm, python, script)
            yield client, f"{ours:,.0f}", peer, f"{theirs:,.0f}", f"{ours / theirs:.2f}"
        else:
            yield client, f"{ours:,.0f}", peer, "not run: give --quix", ""


def mqtt(make_rig, options):
    """A backlog on Mosquitto, at least once, beside the same messages on Kafka."""
    yield "transport", "records per CPU-second"
    messages, warm = plant(200_000), 20_000
    with (
        TemporaryDirectory() as folder,
        Mosquitto(Path(folder)) as broker,
        closing(MqttRig(broker, Path(folder))) as rig,
    ):
        rig.client.unsubscribe("clean/#")
        rig.start().await_ready().stop()  # the session now holds what comes
        rig.send(on_topics(messages))
        replica = rig.start(preexec_fn=pinned())

        def reached(count):
            time.sleep(0.5)
            at = replica.metric("messages_in_total")
            return at >= count and (at, cpu_seconds(replica.process))

        first, last = (wait_for(lambda n=n: reached(n), 1800) for n in (warm, len(messages)))
    yield "MQTT", f"{(last[0] - first[0]) / (last[1] - first[1]):,.0f}"
    for client in CLIENTS:
        yield client, f"{_ours(make_rig, messages, warm, client):,.0f}"


def keys(make_rig, options):
    """One key against 1,000, once warm: each has had 50,000 records or more."""
    yield "keys", "records per CPU-second", "ratio", "state bytes per input byte", "peak memory"
    values, alone = [message[1] for message in plant(350_000)], None
    for count, rows in [(1, 300_000), (1000, 1300)]:
        rig, starts = make_rig(), [50_000 + 23 * k for k in range(count)]  # refits fall apart
        _give_a_past(rig, values, starts)
        send(rig, _stretches(values, rows, starts))
        replica = rig.start(preexec_fn=pinned())
        speed = rate(rig, replica.process, 20_000, rows * count)
        traffic = replica.metric("state_bytes_total") / replica.metric("input_bytes_total")
        alone, peak = alone or speed, memory_of(replica.process, "VmHWM")
        yield f"{count:,}", f"{speed:,.0f}", f"{speed / alone:.2f}", f"{traffic:.2f}", peak
        replica.kill()


def memory_of(process, field):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return f"{int(status.partition(f'{field}:')[2].split()[0]) / 1000:,.0f} MB"


def latency(make_rig, options):
    """From input to committed output, at 1,000 records a second for 40 s, refits included."""
    yield "client", "median", "p99", "worst", "refits"
    messages = plant(40_000)
    for client in CLIENTS:
        rig = make_rig(kafka={"client": client})
        replica, waits = rig.start().await_ready(), []
        feeder = threading.Thread(target=_trickle, args=(rig, messages))
        with closing(rig.cluster.consumer()) as consumer:
            consumer.assign({rig.tp("output"): 0})
            feeder.start()
            while len(waits) < len(messages):
                for batch in consumer.read(10_000, 0.005).values():
                    waits += [1000 * time.time() - message[2] for message in batch.messages]
        figures = (f"{wait:.0f} ms" for wait in np.percentile(waits, [50, 99, 100]))
        yield client, *figures, f"{replica.metric('refits_total'):.0f}"
        replica.kill()


def _trickle(rig, messages):
    start = time.monotonic()
    for at in range(0, len(messages), 10):
        time.sleep(max(0, start + at / 1000 - time.monotonic()))
        rig.send(messages[at : at + 10])


def takeover(make_rig, options):
    """A standby's takeover of 100 streams: from the group's assignment until it cleans again.

    The owner is killed amid a backlog, so that its journal may have any length.
    """
    yield "client", "records in each stream", "the last owner", "takeover"
    messages = plant(8000, 100)
    for client in CLIENTS:
        rig, sent = make_rig(kafka={"client": client}), 0
        running = [rig.start()]
        for rows in (300, 600, 1000, 1500, 2000, 3000, 4000, 5000, 6500, 8000):
            running.append(rig.start().await_ready())
            wait_for(lambda r=running: sorted(each.metric("partitions") for each in r) == [0, 1])
            standby, owner = sorted(running, key=lambda each: each.metric("partitions"))
            before = len(standby.await_ready().said("took over"))
            send(rig, messages[sent : (sent := 100 * rows)])
            wait_for(lambda r=rig, goal=0.9 * sent: r.committed() >= goal, 1800)
            owner.stop() if rows == 8000 else owner.kill()
            line = wait_for(lambda r=standby, n=before: r.said("took over")[n:])[0]
            fate = "stopped" if rows == 8000 else "killed"
            yield client, f"{rows:,}", fate, f"{line['seconds']:.1f} s"
            rig.drain()
            running = [standby]
        standby.kill()


def replicas(make_rig, options):
    """A backlog on two partitions, with each replica on a core. The broker shares those cores."""
    yield "replicas", "records per second", "records per CPU-second"
    messages = plant(300_000)
    for count in (1, 2):
        rig = make_rig(partitions=2)
        running = [rig.start(preexec_fn=pinned(-1 - n)) for n in range(count)]
        wait_for(lambda r=running: all(each.metric("partitions") == 2 / len(r) for each in r))
        rig.send_to(dict.fromkeys((0, 1), messages[:10_000]))
        rig.drain()
        with closing(rig.cluster.producer(rig.name)) as producer:  # the backlog appears all at once
            producer.begin()
            for partition in (0, 1):
                producer.send(rig.tp("input", partition), messages[10_000:])
            producer.commit({})
        start, used = time.monotonic(), sum(cpu_seconds(each.process) for each in running)
        rig.drain(markers=1)
        seconds, total = time.monotonic() - start, 2 * len(messages[10_000:])
        used = sum(cpu_seconds(each.process) for each in running) - used
        yield count, f"{total / seconds:,.0f}", f"{total / used:,.0f}"
        for each in running:
            each.kill()


def memory(make_rig, options):
    """One stream over ten million records."""
    yield "records", "resident memory", "peak"
    messages, rig = plant(250_000), make_rig(topic_settings={"segment.bytes": str(128 << 20)})
    replica = rig.start()
    for millions in range(1, 11):
        for _ in range(4):
            send(rig, messages)
            rig.drain()
        yield f"{millions} million", *(memory_of(replica.process, f) for f in ("VmRSS", "VmHWM"))


MEASURES = {f.__name__: f for f in (throughput, mqtt, keys, latency, takeover, replicas, memory)}
