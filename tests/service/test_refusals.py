"""What a client or a broker refuses: a message is set aside, and a setting ends the service."""

import shutil
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource
from kafka import KafkaProducer

from streamfilter.base.errors import UserError
from streamfilter.service.kafka import connect, topics
from streamfilter.service.kafka.client_support import EVENT_HUBS_BYTES, request_limit
from tests.broker import Broker, classpath
from tests.service.rig import Rig, messages, numbers, patched, tags, undisturbed
from tests.support import require, wait_for

HOUR = 3_600_000
BLIND = """
from streamfilter.service.kafka import confluent, python
confluent.ConfluentCluster.configuration = python.PythonCluster.configuration = lambda *_: {}
"""


class Latin1(str):
    def encode(self, *_):
        return super().encode("latin-1")


def dead_letters(rig):
    """Each one's offset and reason, and its key and value."""
    facts = [(dict(m[3]), m[:2]) for m in rig.read("dead_letter")]
    return [(int(h["streamfilter.offset"]), h["streamfilter.reason"], pair) for h, pair in facts]


@pytest.mark.parametrize("partitions", [1, 2], ids=["cleaning", "merging"])
def test_a_header_name_that_is_not_utf8(make_rig, client, partitions):
    settings = {"input": {"format": "tags", "period": "1s"}, "kafka": {"client": client}}
    rig, sent = make_rig(partitions=partitions, **settings), tags(5)
    producer = KafkaProducer(
        bootstrap_servers=rig.settings.kafka.servers,
        transactional_id=rig.name,
        compression_type="lz4",
        linger_ms=1000,
    )
    producer.init_transactions()
    for part, end in [(sent[:3], "abort"), (sent[:9], "commit"), (sent[:3], "abort")]:
        producer.begin_transaction()
        for n, (key, value, _, headers) in enumerate(part):
            bad = [(Latin1("größe"), b"1")] * (n in (0, 4, 8))
            producer.send(rig.settings.kafka.input, value, key, headers + bad, 0)
        producer.flush()
        getattr(producer, f"{end}_transaction")()
    producer.close()
    rig.send_to({0: sent[9:]})
    replica = rig.start()
    rig.drain()
    wait_for(lambda: 19 in numbers(rig.read()))
    assert numbers(rig.read()) == [n for n in range(20) if n not in (0, 4, 8)]
    assert dead_letters(rig) == [(4 + n, b"bad_header", sent[n][:2]) for n in (0, 4, 8)]
    assert replica.metric("dead_letters_total", reason="bad_header") == 3


@pytest.mark.parametrize("sees_settings", [True, False])
def test_a_time_stamp_or_a_null_key_that_the_output_refuses(make_rig, client, sees_settings):
    lenient = {"message.timestamp.after.max.ms": str(24 * HOUR)}
    rig, sent = make_rig(topic_settings=lenient, kafka={"client": client}), messages(20)
    strict = {"cleanup.policy": "compact", "message.timestamp.before.max.ms": str(HOUR)}
    rig.create("output", 1, strict)
    now = int(1000 * time.time())
    for n, key, stamp in [(3, b"k", now + 2 * HOUR), (7, None, now), (9, b"k", now - 2 * HOUR)]:
        sent[n] = (key, sent[n][1], stamp, None)
    rig.send_to({0: sent})
    rig.start(command=patched("" if sees_settings else BLIND))
    rig.drain()
    assert dead_letters(rig) == [(n, b"rejected", sent[n][:2]) for n in (3, 7, 9)]
    expected = undisturbed(rig.settings, sent)
    assert rig.outputs()[0] == [m for n, m in enumerate(expected) if n not in (3, 7, 9)]


def test_an_output_that_it_made_takes_the_inputs_stamps_and_may_be_changed(make_rig, client):
    lenient = {"message.timestamp.after.max.ms": str(24 * HOUR)}
    rig = make_rig(topic_settings=lenient, kafka={"client": client})
    rig.start()
    rig.send([(b"k", b'{"a": 1}', int(1000 * time.time()) + 2 * HOUR, None)])
    rig.drain()
    entry = ConfigEntry("max.message.bytes", "2000", incremental_operation=AlterConfigOpType.SET)
    output = ConfigResource("topic", rig.settings.kafka.output, incremental_configs=[entry])
    rig.admin.incremental_alter_configs([output])[output].result()
    wait_for(lambda: rig.cluster.configuration(output.name)["max.message.bytes"] == "2000")
    rig.send([large := (b"k", b'{"note": "%b"}' % (b"n" * 3000), None, None), *messages(50)])
    rig.drain()
    assert len(rig.read()) == 51
    assert dead_letters(rig) == [(1, b"too_large_to_write", large[:2])]


@pytest.mark.parametrize(
    ("kafka", "cure"),
    [
        ({"output": "{name}_raw"}, "Choose another name"),
        ({"options": {"transaction.timeout.ms": 2 * HOUR}}, "transaction.max.timeout.ms"),
        ({"options": {"session.timeout.ms": 900, "heartbeat.interval.ms": 99}}, "brokers allow"),
    ],
)
def test_an_error_that_lasts_ends_the_service_with_its_cure(make_rig, client, kafka, cure):
    rig = make_rig(kafka={"client": client})
    rig.configure(
        kafka={"output": kafka["output"].format(name=rig.name)} if "output" in kafka else kafka
    )
    result = rig.cli("run", "--metrics-port", "0")
    assert (result.returncode, cure in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize(
    "option",
    [{"partition.assignment.strategy": "cooperative-sticky"}, {"group.protocol": "consumer"}],
)
def test_incremental_rebalancing_is_refused(make_rig, option):
    with pytest.raises(UserError, match="incremental rebalancing"):
        make_rig().configure(kafka={"options": option})


def test_doubling_the_largest_message_size_does_not_overflow(make_rig, client):
    largest = {"max.message.bytes": str(2**31 - 1)}
    rig = make_rig(topic_settings=largest, kafka={"client": client})
    with closing(connect(rig.settings.kafka)) as cluster:
        source = topics.describe_inputs(cluster, rig.settings.kafka)
        [read], found = topics.prepare(cluster, rig.settings.kafka, source, False)
    assert rig.cluster.configuration(found["output"].name).items() >= largest.items()
    assert read.id == rig.cluster.describe([read.name]).popitem()[1].id


@pytest.fixture(scope="module")
def managed(tmp_path_factory):
    """A broker with Confluent Cloud's policy on topics, and Event Hubs' limit on requests."""
    require("javac", "apt install default-jdk-headless")
    folder = tmp_path_factory.mktemp("managed")
    policy = shutil.copy(Path(__file__).parents[1] / "broker/CloudPolicy.java", folder)
    subprocess.run(["javac", "-proc:none", "-cp", classpath(), policy], check=True)
    limits = {
        "create.topic.policy.class.name": "CloudPolicy",
        "socket.request.max.bytes": EVENT_HUBS_BYTES,
        "offsets.topic.segment.bytes": 100 << 20,
    }
    with Broker(folder, settings=limits) as broker:
        yield broker


def test_a_managed_clusters_limits(managed, client, tmp_path):
    option = "message.max.bytes" if client == "confluent-kafka" else "max.request.size"
    capped, kafka = {"max.message.bytes": str(8 << 20)}, {"client": client}
    limits = {"message_bytes": 2 << 20}
    with closing(Rig(managed.address, tmp_path, 2, capped, kafka=kafka, limits=limits)) as rig:
        rig.configure(kafka={"bootstrap_servers": "plant.servicebus.windows.net:9093"})
        limit = request_limit(rig.settings.kafka)  # which only that host's name would set
        rig.configure(kafka={"bootstrap_servers": managed.address, "options": {option: limit}})
        large = (b"k", b'{"a": 1, "note": "%b"}' % (b"n" * (limit - 900)), None, None)
        rig.send_to({0: [large]})
        rig.send(sent := messages(2000, keys=8, sensors=16))
        replica = rig.start()
        rig.drain()
        replica.stop()
        assert sum(map(len, rig.outputs().values())) == len(sent)
        assert {reason for _, reason, _ in dead_letters(rig)} == {b"too_large_to_write"}
        assert not replica.said("waiting for Kafka")
