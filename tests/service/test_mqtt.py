"""The service on real Mosquitto."""

import json
import random
import threading
import time
from itertools import product

import pytest
from paho.mqtt.client import topic_matches_sub
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from streamfilter.base.errors import UserError
from streamfilter.config.loading import load_settings
from streamfilter.config.settings.mqtt import overlap
from streamfilter.service import loop
from streamfilter.service.mqtt import client
from streamfilter.service.mqtt.store import FolderStore, read_state
from tests.broker.secured import PASSWORD
from tests.service.mqtt_rig import on_topics
from tests.service.rig import FULL, full_only, messages, patched, tags, undisturbed
from tests.support import wait_for

DIE_BEFORE_THE_STATE = """
import os
from streamfilter.service.mqtt.store import FolderStore
FolderStore.write = lambda *given: os.kill(os.getpid(), 9)
"""


def stamps(pairs):
    return {(key, json.loads(value)["time"]) for key, value, *_ in pairs}


@pytest.mark.parametrize("version", [5, "3.1.1"])
def test_output_equals_the_pipelines_across_a_stop(make_mqtt_rig, version):
    rig, sent = make_mqtt_rig(mqtt={"version": version}), on_topics(messages(400, keys=2))
    rig.send([(b"plant/old", b'{"a": 1}')], retain=True)
    with rig.running():
        rig.send(sent[:500])
        rig.await_outputs(500)
    rig.send(sent[500:])
    with rig.running() as metric:
        assert rig.await_outputs(800) == undisturbed(rig.settings, sent)
        wait_for(lambda: metric("messages_in_total") == 300)
        assert metric("sessions_lost_total") == 0


def test_kill_9_between_output_and_state_repeats_the_same_bytes(make_mqtt_rig):
    rig, sent = make_mqtt_rig(), on_topics(messages(300, keys=2))
    with rig.running():
        rig.send(sent[:400])
        rig.await_outputs(400)
    rig.send(sent[400:])
    assert rig.start(command=patched(DIE_BEFORE_THE_STATE)).process.wait(120) == -9
    rig.await_outputs(401)
    with rig.running():
        wait_for(lambda: len(rig.outputs()) > 600 and stamps(rig.outputs()) == stamps(sent))
    assert [*dict.fromkeys(rig.outputs())] == undisturbed(rig.settings, sent)


def test_kill_9_under_load_loses_nothing(make_mqtt_rig):
    kills, chance = 20 if FULL else 1, random.Random(0)
    rig, sent = make_mqtt_rig(), on_topics(messages(500 * kills, keys=2))
    for at in range(0, len(sent), 1000):
        replica, before = rig.start().await_ready(), len(rig.heard)
        feeder = threading.Thread(target=rig.send, args=[sent[at : at + 1000]])
        feeder.start()
        wait_for(lambda n=before: len(rig.heard) > n)
        time.sleep(chance.uniform(0, 0.1))
        replica.kill()
        feeder.join()
    with rig.running():
        wait_for(lambda: stamps(rig.outputs()) == stamps(sent))


def test_held_records_outlive_a_stop_and_are_flushed_when_the_input_is_idle(make_mqtt_rig):
    rig, sent = make_mqtt_rig(delay=30), on_topics(messages(300))
    with rig.running() as metric:
        rig.send(sent)
        wait_for(lambda: metric("messages_in_total") == 300)
    with rig.running():
        assert rig.await_outputs(300) == undisturbed(rig.settings, sent)


def test_the_broker_restarts_with_and_without_its_sessions(make_mqtt_rig):
    rig, sent = make_mqtt_rig(), on_topics(messages(600))
    with rig.running() as metric:
        rig.send(sent[:200])
        rig.broker.stop()
        wait_for(lambda: metric("ready") == 0)
        rig.broker.start()
        rig.send(sent[200:400])
        wait_for(lambda: stamps(rig.outputs()) == stamps(sent[:400]))
        assert metric("sessions_lost_total") == 0
        rig.broker.kill()
        wait_for(lambda: metric("ready") == 0)
        rig.broker.start()
        wait_for(lambda: metric("ready") == 1)
        rig.send(sent[400:])
        wait_for(lambda: stamps(rig.outputs()) == stamps(sent))
        assert metric("sessions_lost_total") == 1


@full_only
def test_what_the_broker_forgot_is_cleaned_from_memory(make_mqtt_rig):
    rig, sent = make_mqtt_rig(mqtt={"linger": 1}), on_topics(messages(20))
    with rig.running() as metric:
        rig.send(sent[:1])
        wait_for(lambda: metric("messages_in_total") == 1)
        rig.send(sent[1:10])
        rig.send(sent[10:], qos=0)
        time.sleep(0.3)
        rig.broker.kill()
        rig.broker.start()
        wait_for(lambda: stamps(rig.outputs()) == stamps(sent))


def test_a_flood_of_qos_0_is_bounded_and_counted(make_mqtt_rig, monkeypatch):
    monkeypatch.setattr(client, "BACKLOG", 5000)
    rig = make_mqtt_rig()
    with rig.running() as metric:
        rig.send(on_topics(messages(500)), qos=0)
        wait_for(lambda: metric("messages_in_total") + metric("skipped_offsets_total") == 500)
        assert metric("skipped_offsets_total") > 0


def test_dead_letters_and_user_properties(make_mqtt_rig):
    rig = make_mqtt_rig("max_packet_size 2000", mqtt={"input": ["plant/#", "incidents"]})
    large, named = b'{"a": 1, "b": "%b"}' % (b"x" * 1950), Properties(PacketTypes.PUBLISH)
    named.UserProperty = [("site", "nörth")]
    with rig.running():
        rig.send([(b"plant/a", b"\xff"), (b"plant/b", large), (b"incidents", b'{"a": 1}')])
        rig.send([(b"plant/c", b'{"a": 1}'), (b"plant/d", b"")], properties=named)
        rig.await_outputs(2)
        dead = rig.await_outputs(4, "dead-letter/")
    assert dead[0] == (b"dead-letter/not_json/plant/a", b"\xff")
    assert {key for key, _ in dead[1:3]} == {b"dead-letter/too_large_to_write/plant/b"}
    assert dead[1][1] + dead[2][1] == large
    assert dead[3] == (b"dead-letter/rejected/incidents", b'{"a": 1}')
    assert [m.properties.UserProperty for m in rig.under("plant/")] == [[("site", "nörth")]] * 2
    assert rig.outputs()[1] == (b"plant/d", b"")


@pytest.mark.parametrize(
    ("line", "version"), [("message_size_limit 900", 5), ("max_packet_size 900", "3.1.1")]
)
def test_a_message_that_makes_the_broker_hang_up_blocks_no_other(
    make_mqtt_rig, monkeypatch, line, version
):
    monkeypatch.setattr(loop, "RETRY", 0.05)
    rig, large = make_mqtt_rig(line, mqtt={"version": version}), b'{"b": "%b"}' % (b"x" * 800)
    with rig.running():
        rig.send([(b"plant/a", b'{"a": 1}'), (b"plant/b", large), (b"plant/c", b'{"a": 1}')])
        rig.await_outputs(1, "dead-letter/too_large_to_write/plant/b")
        wait_for(lambda: b"".join(value for _, value in rig.outputs("dead-letter/")) == large)
    assert {key for key, _ in rig.outputs()} == {b"plant/a", b"plant/c"}


def test_tags_of_many_topics_become_rows(make_mqtt_rig):
    rig = make_mqtt_rig(input={"format": "tags", "stream": "unit"}, output={"shape": "rows"})
    bodies = [json.loads(message[1]) | {"unit": "Pump #1"} for message in tags(30)]
    sent = [(f"plant/{body['tag']}".encode(), json.dumps(body).encode()) for body in bodies]
    with rig.running():
        rig.send(sent)
        rows = rig.await_outputs(30, "Pump %231")
    assert [value for _, value in rows] == [value for _, value in undisturbed(rig.settings, sent)]


def test_a_filter_that_is_removed_is_no_longer_read(make_mqtt_rig):
    rig = make_mqtt_rig()
    with rig.running():
        rig.configure(mqtt={"input": "plant/b"})
    with rig.running():
        rig.send([(b"plant/a", b"{}"), (b"plant/b", b"{}")])
        assert [key for key, _ in rig.await_outputs(1)] == [b"plant/b"]


def test_check_and_control(make_mqtt_rig, tmp_path):
    rig = make_mqtt_rig()
    assert "Nothing came in 0.1 s" in rig.cli("check", "--wait", "0.1").output
    assert "holds no state" in rig.cli("control", "streams").output
    rig.send([(b"plant/t%d" % n, m[1]) for n, m in enumerate(tags(3))], retain=True)
    checked = rig.cli("check", "--messages", "12")
    assert "which `run` ignores: 12" in checked.output
    assert "input.format" in checked.output
    assert not rig.heard and not (tmp_path / "state").exists()
    with rig.running() as metric:
        rig.send(on_topics(messages(400)))
        wait_for(lambda: metric("messages_in_total") == 400)
        assert rig.cli("control", "export", "-o", tmp_path / "good.model").exit_code == 0
        assert "Pinned plant/unit-0" in rig.cli("control", "pin", tmp_path / "good.model").output
    assert "frozen" in rig.cli("control", "streams").output
    assert "did not answer" in rig.cli("control", "unfreeze", "--wait", "0.1").output
    with rig.running() as metric:
        wait_for(lambda: metric("model_frozen", stream="plant/unit-0") == 0)


def test_tls_logins_and_rights(make_mqtt_rig, tmp_path):
    rig, ca = make_mqtt_rig(secured=True), str(tmp_path / "ca.pem")
    tls, mutual = (f"127.0.0.1:{port}" for port in (rig.broker.tls_port, rig.broker.mutual_port))
    login = {"ca": ca, "username": "operator", "password": PASSWORD}
    pair = {"certificate": str(tmp_path / "client.pem"), "key": str(tmp_path / "client.key")}
    for count, (broker, security) in enumerate(
        [(tls, login), (mutual, {"ca": ca, "key_password": PASSWORD} | pair)], 1
    ):
        rig.configure(mqtt={"broker": broker, "security": security, "client_id": f"c{count}"})
        with rig.running():
            rig.send([(b"plant/a", b'{"a": 1}')])
            rig.await_outputs(count)
    for broker, security, status, words in [
        (tls, login | {"password": "wrong-word"}, 2, "refused the connection"),
        (tls, login | {"ca": str(tmp_path / "stranger.pem")}, 2, "mqtt.security.ca"),
        (tls, {}, 1, "may want TLS"),
        (mutual, {"ca": ca} | pair, 2, "key_password"),
        (rig.broker.address, login, 1, "tls: false"),
    ]:
        rig.configure(mqtt={"broker": broker, "security": security})
        result = rig.cli("check", "--wait", "0")
        assert (result.exit_code, words in result.output) == (status, True), result.output
        assert "wrong-word" not in result.output and PASSWORD not in result.output

    guest = login | {"username": "guest"}
    rig.configure(mqtt={"broker": tls, "security": guest, "client_id": "guest"})
    replica = rig.start().await_ready()
    rig.send([(b"plant/b", b'{"a": 2}')])
    assert replica.process.wait(60) == 2
    assert "Let the service write to clean/#" in replica.log.read_text()
    rig.configure(mqtt={"security": login | {"username": "partial"}})  # in the guest's session
    with rig.running():
        assert rig.await_outputs(1, "dead-letter/")[0][0] == b"dead-letter/rejected/plant/b"
    assert PASSWORD not in replica.log.read_text()


def test_the_folder_serves_one_service_and_names_its_damage(tmp_path):
    store = FolderStore(str(tmp_path))
    store.write([(b"a", b"1"), (b"b", b"2"), (b"a", None)])
    assert read_state(str(tmp_path)) == {b"b": b"2"}
    with pytest.raises(UserError, match="another service"):
        FolderStore(str(tmp_path))
    store.close()
    (tmp_path / "state.sqlite").write_bytes(b"x" * 5000)
    with pytest.raises(UserError, match=r"mqtt\.state.*not a database"):
        FolderStore(str(tmp_path))


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"input": "#"}, "read it again"),
        ({"output": "plant/clean"}, "read it again"),
        ({"input": "+/+"}, "read it again"),
        ({"input": "plant#"}, "whole levels"),
        ({"input": ["a/#", "+/b"]}, "overlap"),
        ({"input": "$share/g/plant/#"}, "shared"),
        ({"output": "clean/#"}, "prefix"),
        ({"output": "clean/"}, "prefix"),
        ({"broker": "mqtt://host:1883"}, "HOST:PORT"),
    ],
)
def test_mistakes_in_the_settings(given, words):
    sound = {"broker": "localhost:1883", "input": "plant/#", "output": "clean"}
    with pytest.raises(UserError, match=words):
        load_settings(mqtt=sound | {"state": "state"} | given)


def test_overlap_agrees_with_pahos_matching():
    topics = ["/".join(each) for n in (1, 2, 3) for each in product("ab", repeat=n)]
    filters = ["/".join(each) for n in (1, 2) for each in product("ab+", repeat=n)]
    filters += ["#", *(f"{each}/#" for each in filters)]
    matched = {f: {topic for topic in topics if topic_matches_sub(f, topic)} for f in filters}
    for one, other in product(filters, repeat=2):
        assert overlap(one, other) == bool(matched[one] & matched[other]), (one, other)
