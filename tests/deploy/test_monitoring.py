"""The alerts and the dashboard, against real Prometheus and a running service."""

import json
import re
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from tests.service.rig import COMMAND, Rig
from tests.support import free_port, require, wait_for

DEPLOY = Path(__file__).parents[2] / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
[GROUP] = yaml.safe_load((DEPLOY / "prometheus/alerts.yaml").read_text())["groups"]
CHOICES = {"job": "streamfilter", "stream": "R-101", "sensor": "reactor_temp"}
GRAFANA = {"__rate_interval": "1m", "__range": "30m"}


def test_each_alert_fires_when_it_should_and_has_a_runbook_entry():
    promtool, cases = require("promtool", "apt install prometheus"), "alerts.test.yaml"
    subprocess.run([promtool, "test", "rules", cases], cwd=DEPLOY / "prometheus", check=True)
    tests = yaml.safe_load((DEPLOY / "prometheus" / cases).read_text())["tests"]
    checks = [check for test in tests for check in test["alert_rule_test"]]
    runbook = (DEPLOY.parent / "docs/runbook.md").read_text("utf-8")
    for rule in GROUP["rules"]:
        name = rule["alert"]
        assert {"exp_alerts" in c for c in checks if c["alertname"] == name} == {True, False}
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"
        assert f"\n## {name}\n" in runbook


@contextmanager
def running(*command):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.fixture(scope="module")
def prometheus(broker, tmp_path_factory):
    """Asks a Prometheus that watches the service, which cleans the demo's feed."""
    program = require("prometheus", "apt install prometheus")
    folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"

    def ask(path, **parameters):
        with closing(HTTPConnection(address)) as connection:
            try:
                connection.request("GET", f"/api/v1/{path}?{urlencode(parameters)}")
            except ConnectionRefusedError:
                return None
            reply = connection.getresponse()
            assert reply.status in (200, 503), reply.read()
            return json.load(reply)["data"] if reply.status == 200 else None

    often_flagged = {"sensors": {"reactor_temp": {"max": 145}}, "metrics": {"values": "reactor_*"}}
    with closing(Rig(broker.address, folder, **often_flagged)) as rig:
        target = rig.start().await_ready().said("starting")[0]["metrics"].split("/")[2]
        settings = (DEPLOY / "prometheus/prometheus.yaml").read_text()
        settings = settings.replace("127.0.0.1:9464", target).replace(" 5s", " 1s")
        (folder / "prometheus.yaml").write_text(settings)
        (folder / "alerts.yaml").symlink_to(DEPLOY / "prometheus/alerts.yaml")
        feed = ["--kafka", broker.address, "--feed", rig.settings.kafka.input, "--rate", "200"]
        with (
            running(*COMMAND, "demo", *feed, "--units", "2"),
            running(
                program,
                f"--config.file={folder}/prometheus.yaml",
                f"--storage.tsdb.path={folder}/series",
                f"--web.listen-address={address}",
            ),
        ):
            yield ask


def await_data(prometheus, query):
    query = re.sub(r"\$(\w+)", lambda variable: (CHOICES | GRAFANA)[variable[1]], query)

    def series():
        found = (prometheus("query", query=query) or {}).get("result", [])
        return [one["metric"] for one in found if one["value"][1] != "NaN"]

    series.__qualname__ = query
    return wait_for(series)


def test_every_dashboard_query_finds_data(prometheus):
    targets = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
    assert len(targets) > 20
    for target in targets:
        [labels, *_] = await_data(prometheus, target["expr"])
        assert labels.keys() >= set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"]))
    for variable in DASHBOARD["templating"]["list"][1:]:
        query, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert CHOICES[label] in {labels[label] for labels in await_data(prometheus, query)}


def test_every_alert_reads_metrics_that_exist(prometheus):
    for rule in GROUP["rules"]:
        for selector in re.findall(r"\b(?:streamfilter_\w+|up)\b(?:\{.*?\})?", rule["expr"]):
            assert await_data(prometheus, selector)
    [loaded] = prometheus("rules")["groups"]
    firing = {rule["name"] for rule in loaded["rules"] if rule["state"] == "firing"}
    assert firing <= {"StreamfilterSensorFault", "StreamfilterProcessEvent"}  # as the feed has
