"""A service under test on MQTT, with a plant and a consumer that use paho directly."""

import os
import threading
from contextlib import contextmanager
from pathlib import Path

import yaml
from click.testing import CliRunner
from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from streamfilter.cli import main
from streamfilter.config.loading import load_settings
from streamfilter.service.broker import broker_for
from streamfilter.service.loop import Service
from streamfilter.service.metrics import Metrics
from tests.service.rig import Replica
from tests.support import wait_for

EXAMPLE = Path(__file__).parents[2] / "config/mqtt.yaml"


def on_topics(sent):
    return [(b"plant/" + key, *rest) for key, *rest in sent]


class MqttRig:
    def __init__(self, broker, folder, **settings):
        self.broker, self.folder, self.replicas, self.heard = broker, folder, [], []
        self.config = folder / "mqtt.yaml"
        self._given = yaml.safe_load(EXAMPLE.read_text())
        self._given["mqtt"] |= {"broker": broker.address, "state": str(folder / "state")}
        self.configure(**settings)
        subscribed = threading.Event()
        self.client = client = Client(CallbackAPIVersion.VERSION2, "consumer", protocol=MQTTv5)
        client.on_connect = lambda *_: client.subscribe("clean/#", 1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _, __, message: self.heard.append(message)
        client.reconnect_delay_set(0.1, 0.1)
        lasting = Properties(PacketTypes.CONNECT)
        lasting.SessionExpiryInterval = 3600
        client.connect("127.0.0.1", broker.port, clean_start=False, properties=lasting)
        client.loop_start()
        assert subscribed.wait(60)

    def configure(self, mqtt=None, **settings):
        self._given |= settings | {"mqtt": self._given["mqtt"] | (mqtt or {})}
        self.config.write_text(yaml.safe_dump(self._given))
        self.settings = load_settings(self.config)

    def send(self, sent, qos=1, **options):
        wait_for(self.client.is_connected)
        for at in range(0, len(sent), 20):
            some = sent[at : at + 20]
            for each in [self.client.publish(m[0].decode(), m[1], qos, **options) for m in some]:
                each.wait_for_publish(60)

    def under(self, prefix):
        return [message for message in self.heard[:] if message.topic.startswith(f"clean/{prefix}")]

    def outputs(self, prefix="plant/"):
        return [(m.topic.removeprefix("clean/").encode(), m.payload) for m in self.under(prefix)]

    def await_outputs(self, count, prefix="plant/"):
        wait_for(lambda: len(self.under(prefix)) >= count)
        return self.outputs(prefix)

    def start(self, **options):
        log = self.folder / f"replica.{len(self.replicas)}.log"
        self.replicas.append(Replica(self.config, log, **options))
        return self.replicas[-1]

    @contextmanager
    def running(self):
        """The service in a thread, which starts sooner than a process. Yields its metrics."""
        metrics, made = Metrics(self.settings.metrics, ""), []

        def run():
            transport = broker_for(self.settings).transport(metrics)
            made.append(Service(self.settings, transport, metrics))
            made[0].run()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        wait_for(lambda: not thread.is_alive() or (made and not made[0].why_not_ready()))
        try:
            assert thread.is_alive()
            yield lambda name, **labels: metrics.registry.get_sample_value(
                f"streamfilter_{name}", labels
            )
        finally:
            for service in made:
                service.stop()
            thread.join()

    def cli(self, *arguments):
        return CliRunner().invoke(main, [*map(os.fspath, arguments), "-c", str(self.config)])

    def close(self):
        for replica in self.replicas:
            replica.kill()
        self.client.disconnect()
