"""A service under test: its topics, its replicas as real processes, and data to send it."""

import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
import uuid
import zlib
from collections import defaultdict
from contextlib import closing, contextmanager, suppress

import msgspec
import numpy as np
import yaml
from confluent_kafka import Consumer
from confluent_kafka import TopicPartition as ClientPartition
from confluent_kafka.admin import AdminClient
from prometheus_client.parser import text_string_to_metric_families

from streamfilter.config.loading import load_settings
from streamfilter.pipeline.messages import MessagePipeline
from streamfilter.service.interfaces import Unavailable
from streamfilter.service.kafka import connect, topics
from streamfilter.service.kafka.client import CommittedOffset, TopicPartition, read_to_end
from streamfilter.simulation.faults import lay_faults
from streamfilter.simulation.plant import simulate
from tests.support import wait_for

CLIENTS = ["confluent-kafka", "kafka-python"]
COMMAND = [sys.executable, "-m", "streamfilter"]
START = 1_800_000_000
ROLES = {"input", "output"}
QUICK = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 300}
FULL = os.environ.get("FAULTS") == "full"


def full_only(test):
    """Such a test is part of `make faults` alone."""
    return test if FULL else None


def records(rows, sensors=4, seed=0):
    """A plant's rows as dicts, with 5% of the readings faulty or missing."""
    values = lay_faults(
        simulate(rows, sensors, seed).values, seed, start=min(300, rows // 2)
    ).values
    names = [f"s{n:02}" for n in range(sensors)]
    cells = np.where(np.isnan(values), None, values).tolist()
    return [
        {"time": START + t, **dict(zip(names, row, strict=True))} for t, row in enumerate(cells)
    ]


def messages(rows, keys=1, sensors=4, seed=0):
    """`rows` messages for each key, taking turns."""
    streams = [
        [
            (b"unit-%d" % k, msgspec.json.encode(r), None, None)
            for r in records(rows, sensors, seed + k)
        ]
        for k in range(keys)
    ]
    return [message for turn in zip(*streams, strict=True) for message in turn]


def tags(rows, sensors=4):
    """A message for each reading, in the `tags` format. Its header `n` counts the messages."""
    readings = [(r["time"], *cell) for r in records(rows, sensors) for cell in [*r.items()][1:]]
    bodies = [msgspec.json.encode({"tag": tag, "time": t, "value": v}) for t, tag, v in readings]
    return [(None, body, None, [("n", b"%d" % n)]) for n, body in enumerate(bodies)]


def numbers(output):
    """The `n` of each message that came from `tags`. Added messages are left out."""
    return [int(headers[0][1]) for _, value, _, headers in output if b'"added"' not in value]


def patched(code):
    """The command of a service that runs this code first."""
    return [sys.executable, "-c", f"{code}\nfrom streamfilter.cli import main\nmain()"]


def by_partition(sent, partitions):
    parts = defaultdict(list)
    for message in sent:
        parts[zlib.crc32(message[0] or b"") % partitions].append(message)
    return parts


def undisturbed(settings, sent):
    """The keys and values that one call of the pipeline gives, with no Kafka."""
    pipeline = MessagePipeline(settings)
    done = pipeline.process([m[0] for m in sent], [m[1] for m in sent], [None] * len(sent))
    return [
        pair
        for part in (done, pipeline.flush())
        for pair in zip(part.keys, part.values, strict=True)
    ]


class Replica:
    def __init__(self, config, log, command=COMMAND, **options):
        self.log = log
        with log.open("w") as errors:
            run = [*command, "run", "-c", config, "--metrics-port", "0"]
            self.process = subprocess.Popen(run, stderr=errors, **options)

    def said(self, message):
        lines = self.log.read_text().splitlines(keepends=True)
        entries = [json.loads(line) for line in lines if line[0] == "{" and line[-1] == "\n"]
        return [entry for entry in entries if entry["message"].startswith(message)]

    def get(self, path):
        wait_for(lambda: self.check() and self.said("starting"))
        url = self.said("starting")[0]["metrics"].removesuffix("/metrics") + path
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as reply:
            return reply.code, reply.read().decode()

    def samples(self):
        return [
            s for f in text_string_to_metric_families(self.get("/metrics")[1]) for s in f.samples
        ]

    def metric(self, name, **labels):
        name = name if name.startswith("process_") else f"streamfilter_{name}"
        return sum(
            s.value for s in self.samples() if s.name == name and labels.items() <= s.labels.items()
        )

    def check(self):
        assert self.process.poll() is None, self.log.read_text()
        return True

    def await_ready(self):
        wait_for(lambda: self.get("/readyz")[0] == 200)
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(90) == 0, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Rig:
    def __init__(self, address, folder, partitions=1, topic_settings=None, replicas=-1, **settings):
        self.name = f"t{uuid.uuid4().hex[:10]}"
        self.folder, self.partitions, self.replicas = folder, partitions, []
        self.config = folder / f"{self.name}.yaml"
        names = {
            "bootstrap_servers": address,
            "input": f"{self.name}.raw",
            "output": f"{self.name}.clean",
        }
        names |= {
            role: settings["kafka"][role] for role in ROLES & settings.get("kafka", {}).keys()
        }
        self.cluster = connect(load_settings(kafka=names).kafka)
        self.admin = AdminClient({"bootstrap.servers": address, "log_level": 0})
        self._given = {"kafka": {**names, "options": QUICK}}
        self.configure(**settings)
        self.create("input", partitions, topic_settings, replicas)
        self.producer = self.cluster.producer()

    def configure(self, kafka=None, **settings):
        self._given |= settings | {"kafka": self._given["kafka"] | (kafka or {})}
        self.config.write_text(yaml.safe_dump(self._given))
        self.settings = load_settings(self.config)

    def tp(self, role, partition=0):
        return TopicPartition(self.settings.kafka.topic(role), partition)

    def create(self, role, partitions, settings=None, replicas=-1):
        self.cluster.create(self.tp(role).topic, partitions, settings or {}, replicas)
        topics.await_partitions(self.cluster, self.tp(role).topic, partitions)

    def delete(self, role):
        topic = self.tp(role).topic
        self.admin.delete_topics([topic])[topic].result()

    def recreate_input(self):
        self.delete("input")
        self.create("input", self.partitions)
        self.producer.close()
        self.producer = self.cluster.producer()

    def send(self, sent, role="input"):
        self.send_to(by_partition(sent, self.partitions), role)

    def send_to(self, parts, role="input"):
        for partition, part in parts.items():
            self.producer.send(self.tp(role, partition), part)
        self.producer.flush()

    def start(self, **options):
        log = self.folder / f"{self.name}.{len(self.replicas)}.log"
        self.replicas.append(Replica(self.config, log, **options))
        return self.replicas[-1]

    def drain(self, markers=0):
        """Wait until the group has committed all input, but for `markers` of transactions."""

        def drained(tp):
            with suppress(Unavailable):  # as leaders move
                end = consumer.offset_range(tp).stop - markers
                return (consumer.committed(tp) or CommittedOffset(0)).offset >= end

        with closing(self.cluster.consumer()) as consumer:
            for n in range(self.partitions):
                wait_for(lambda n=n: self.check() and drained(self.tp("input", n)))

    def committed(self):
        with closing(self.cluster.consumer()) as consumer:
            return (consumer.committed(self.tp("input")) or CommittedOffset(0)).offset

    def check(self):
        """No replica has ended but by a signal."""
        for replica in self.replicas:
            assert (replica.process.poll() or 0) <= 0, replica.log.read_text()
        return True

    def read(self, role="output", partition=0):
        with closing(self.cluster.consumer()) as consumer:
            return list(read_to_end(consumer, self.tp(role, partition)))

    def outputs(self):
        return {n: [m[:2] for m in self.read("output", n)] for n in range(self.partitions)}

    @contextmanager
    def _uncommitted(self, start):
        config = {"bootstrap.servers": self.settings.kafka.servers, "group.id": "peek"}
        config |= {"isolation.level": "read_uncommitted", "enable.auto.commit": False}
        with closing(Consumer(config)) as consumer:
            partitions = [self.tp("output", n) for n in range(self.partitions)]
            spans = [consumer.get_watermark_offsets(ClientPartition(*tp)) for tp in partitions]
            consumer.assign(
                [ClientPartition(*p, s[start]) for p, s in zip(partitions, spans, strict=True)]
            )
            yield consumer

    @contextmanager
    def watching_output(self):
        """Yields a call that returns as soon as any further output is written."""
        with self._uncommitted(start=-1) as consumer:
            yield lambda: consumer.poll(120)

    def written(self):
        """How many messages the output holds, the aborted ones included."""
        with self._uncommitted(start=0) as consumer:
            return sum(iter(lambda: len(consumer.consume(100_000, 3)), 0))

    def expected(self, sent):
        parts = by_partition(sent, self.partitions)
        return {n: undisturbed(self.settings, parts[n]) for n in range(self.partitions)}

    def cli(self, *arguments):
        command = [*COMMAND, *map(os.fspath, arguments), "-c", self.config]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    def close(self):
        for replica in self.replicas:
            replica.kill()
        self.producer.close()
        self.cluster.close()
