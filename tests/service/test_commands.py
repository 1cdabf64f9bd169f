"""`check`, `control`, and the port, as an operator uses them."""

import json
import subprocess
import urllib.error
import urllib.request
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from streamfilter.cli import main
from streamfilter.config.settings.filter import FilterSettings
from streamfilter.files.model_file import load_model
from streamfilter.filter.filter import Filter
from tests.service.rig import messages
from tests.support import free_port, require

DOCS = Path(__file__).parents[2] / "docs"


def invoke(rig, *arguments, status=0):
    result = CliRunner().invoke(main, [*map(str, arguments), "-c", str(rig.config)])
    assert result.exit_code == status, (result.output, result.exception)
    return result.output


def test_check_shows_the_sensors_and_writes_nothing(make_rig, client):
    rig = make_rig(partitions=2, kafka={"client": client})
    assert "no message" in invoke(rig, "check")
    rig.send(messages(300, keys=2))
    assert "s03" in invoke(rig, "check")
    assert rig.cluster.partitions(rig.settings.kafka.output) == 0
    with closing(rig.cluster.consumer()) as consumer:
        assert consumer.committed(rig.tp("input")) is None
    rig.configure(kafka={"input": f"{rig.name}.typo"})
    assert "there is no topic" in invoke(rig, "check", status=2)


def test_check_suggests_the_preset(make_rig):
    rig = make_rig()
    body = b'{"timestamp":%d,"values":[{"id":"TT204","v":61.5,"q":true,"t":%d}]}'
    rig.send([(None, body % (t, t), None, None) for t in range(1772438400000, 1772438420000, 1000)])
    assert "kepware" in invoke(rig, "check", status=2)


def test_check_says_when_no_broker_answers(make_rig):
    rig = make_rig(kafka={"bootstrap_servers": f"127.0.0.1:{free_port()}"})
    assert "does not answer" in invoke(rig, "check", status=1)
    assert "valid" in invoke(rig, "check", "--offline")


def test_commands_take_effect_and_outlive_a_crash(make_rig, client, tmp_path):
    rig = make_rig(partitions=2, refit={"window": 300, "every": 100}, kafka={"client": client})
    sent, model = messages(1200, keys=2), tmp_path / "good.model"
    assert "Start the service" in invoke(rig, "control", "freeze", status=2)
    replica = rig.start()
    rig.send(sent[:1000])
    rig.drain()
    invoke(rig, "control", "export", "-o", model, "--stream", "unit-0")
    assert Filter.restore(load_model(model)["unit-0"], FilterSettings()).records == 500
    assert "unit-0" in invoke(rig, "control", "pin", model, "--stream", "unit-0")
    assert "unit-1" in invoke(rig, "control", "trust", "s01")
    assert "nothing changed" in invoke(rig, "control", "trust", "nobody", status=2)
    assert "nothing changed" in invoke(rig, "control", "freeze", "--stream", "x", status=2)

    replica.kill()
    rig.send([(b"order/1/1/1", b"junk", None, None), (None, b"junk", None, None)], "control")
    replica = rig.start()
    rig.send(sent[1000:])
    rig.drain()
    models = {b"unit-0": [], b"unit-1": []}
    for part in rig.outputs().values():
        for key, value in part:
            models[key].append(json.loads(value)["quality"]["model"])
    assert len(set(models[b"unit-0"][500:])) == 1
    assert len(set(models[b"unit-1"][500:])) > 1
    assert invoke(rig, "control", "streams").count("frozen") == 1

    for command, frozen in [
        (["freeze"], 2),
        (["rollback", model, "--stream", "unit-0"], 1),
        (["unfreeze"], 0),
    ]:
        invoke(rig, "control", *command)
        assert replica.metric("model_frozen") == frozen
    replica.stop()
    assert "no replica answered" in invoke(rig, "control", "freeze", "--wait", "0.1", status=1)


def test_metrics_agree_with_the_output_and_the_manual(make_rig):
    rig = make_rig()
    replica = rig.start()
    odd = [(b'"\\\n\xff' * 100, value, None, None) for _, value, *_ in messages(10)]
    rig.send([*messages(1500), (b"unit-0", b'{"s00": 1e30}', None, None), *odd])
    rig.drain()
    qualities = [json.loads(m[1])["quality"] for m in rig.read() if m[0] == b"unit-0"]
    for status, count in Counter(q["status"] for q in qualities).items():
        assert replica.metric("records_total", stream="unit-0", status=status) == count
    flags = Counter((s, f["flag"]) for q in qualities for s, f in q.get("sensors", {}).items())
    assert flags
    for (sensor, flag), count in flags.items():
        assert replica.metric("flags_total", stream="unit-0", sensor=sensor, flag=flag) == count
    assert replica.metric("messages_out_total") == replica.metric("latency_seconds_count") == 1511
    assert replica.metric("consumer_lag_messages") == 0

    _, text = replica.get("/metrics")
    promtool = require("promtool", "install Prometheus, as in `apt install prometheus`")
    subprocess.run([promtool, "check", "metrics"], input=text.encode(), check=True)
    manual = (DOCS / "metrics.md").read_text()
    names = [
        line.split()[2] for line in text.splitlines() if line.startswith("# TYPE streamfilter")
    ]
    assert [name for name in names if f"`{name.removeprefix('streamfilter_')}`" not in manual] == []

    assert replica.get("/healthz") == replica.get("/readyz") == (200, "ok\n")
    assert replica.get("/freeze")[0] == 404
    url = replica.said("starting")[0]["metrics"]
    assert url.startswith("http://127.0.0.1:")
    with pytest.raises(urllib.error.HTTPError, match="501"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, b"a POST")
    taken = rig.cli("run", "--metrics-port", url.split(":")[2].split("/")[0])
    assert (taken.returncode, "cannot listen" in taken.stderr) == (2, True)
