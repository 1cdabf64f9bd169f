"""The service with a delay."""

import json

from tests.service.rig import messages
from tests.support import wait_for


def test_held_records_outlive_a_kill_and_go_out_once_the_input_is_idle(make_rig):
    rig, sent = make_rig(delay=30), messages(400, keys=2)
    first = rig.start()
    rig.send(sent[:500])
    rig.drain()
    first.kill()
    rig.start()
    rig.send(sent[500:])
    wait_for(lambda: len(rig.read()) >= len(sent))
    out = [(key, json.loads(value)["time"]) for key, value, *_ in rig.read()]
    assert out == [(key, json.loads(value)["time"]) for key, value, *_ in sent]
