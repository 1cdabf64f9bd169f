"""The same readings give the same values through every encoding and transport."""

from contextlib import closing

import pytest

from tests.broker.mosquitto import Mosquitto
from tests.encodings.peers import PEERS, Json, Registered, tahu
from tests.encodings.running import mutants, new_pipeline, output, restarting, steps, through, wave
from tests.service.mqtt_rig import MqttRig
from tests.service.rig import Rig, records

ROWS = records(900)
SENSORS = list(ROWS[0])[1:]


@pytest.fixture(params=PEERS)
def peer(request):
    kind = PEERS[request.param]
    return kind(
        SENSORS, request.getfixturevalue("registry") if issubclass(kind, Registered) else None
    )


def as_json(**settings):
    flat = Json(SENSORS)
    cleaned = flat.decode(through({}, flat.encode(ROWS), **settings))
    assert {"replaced", "imputed"} <= {flag for row in cleaned for _, flag, _ in row}
    return cleaned


def in_memory(request, settings, messages):
    return through(settings, messages, batch=300)


def kafka(request, settings, messages):
    broker, folder = map(request.getfixturevalue, ("broker", "tmp_path"))
    with closing(Rig(broker.address, folder, **settings)) as rig:
        rig.send([(key, value, None, headers) for key, value, headers in messages])
        rig.start()
        rig.drain()
        return [(key, value, headers) for key, value, _, headers in rig.read()]


def mqtt(request, settings, messages):
    folder = request.getfixturevalue("tmp_path")
    settings = settings | {"mqtt": {"input": ["kiln", "spBv1.0/#"]}}
    with (
        Mosquitto(folder) as broker,
        closing(MqttRig(broker, folder, **settings)) as rig,
        rig.running(),
    ):
        rig.send(messages)
        return [
            (*pair, None) for pair in rig.await_outputs(len(messages), messages[0][0][:4].decode())
        ]


TRANSPORTS = [in_memory, kafka, mqtt]  # each takes and gives keys, values and headers


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_the_values_are_those_of_flat_json(peer, transport, request):
    assert peer.decode(transport(request, peer.settings, peer.encode(ROWS))) == as_json()


@pytest.mark.parametrize("delay", [0, 7])
def test_no_byte_depends_on_batches_or_restarts(peer, delay):
    messages = peer.encode(ROWS)
    singly = through(peer.settings, messages, batch=5, delay=delay)
    assert peer.decode(singly) == as_json(delay=delay)
    assert through(peer.settings, messages, batch=150, delay=delay) == singly
    assert restarting(peer.settings, messages, 200, delay=delay) == singly


def test_flag_mode_changes_no_value(peer):
    cleaned = peer.decode(through(peer.settings, peer.encode(ROWS), batch=300, mode="flag"))
    assert [[cell[0] for cell in row] for row in cleaned] == [[*row.values()][1:] for row in ROWS]


def test_damaged_messages_get_the_same_answer_in_bulk_and_singly(peer):
    *first, (key, value, _) = messages = peer.encode(ROWS[:40])
    framed = 5 * isinstance(peer, Registered)
    bulk, singly = new_pipeline(peer.settings), new_pipeline(peer.settings)
    singly.codec.scan = lambda *messages: None
    assert output(steps(bulk, first)) == output(steps(singly, first))
    dead = 0
    for damaged in mutants(value[framed:], 300):
        batch = [*messages[-10:], (key, value[:framed] + damaged, None)]
        [one], [other] = steps(bulk, batch), steps(singly, batch)
        assert (list(one.values), one.dead) == (list(other.values), other.dead), damaged
        assert len(one.values) + len(one.dead) == len(batch)
        dead += len(one.dead)
    assert 30 < dead < 290


@pytest.mark.parametrize("name", ["influx", "sparkplug"])
def test_a_boolean_switches_maintenance(name):
    peer, rows = PEERS[name]("abc"), wave(400, spike=350)
    sent = peer.encode(rows)
    if name == "sparkplug":  # said once, in a message of its own
        said = tahu()(metrics=[{"name": "on", "datatype": 11, "boolean_value": True}])
        sent.insert(340, (sent[1][0], said.SerializeToString(), None))
    limits = {"sensors": {"a": {"max": 1000}}}
    for maintenance, flag in (({}, "replaced"), ({"on": ["a"]}, None)):
        cleaned = through(peer.settings, sent, batch=100, maintenance=maintenance, **limits)
        assert peer.decode(cleaned)[-50][0][1] == flag
