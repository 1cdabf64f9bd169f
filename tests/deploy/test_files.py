"""What the deployment files must agree on, with the service and with each other."""

import shlex
from pathlib import Path

import pytest
import yaml

from streamfilter.cli.commands import demo
from streamfilter.config.loading import load_settings

DEPLOY = Path(__file__).parents[2] / "deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose/compose.yaml").read_text())["services"]


def test_the_stack_listens_on_loopback_and_mounts_files_that_exist():
    for service in SERVICES.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        for volume in service.get("volumes", ()):
            assert (DEPLOY / "compose" / volume.split(":")[0]).exists()


def test_the_stacks_plant_feeds_the_topic_that_its_service_reads():
    kafka = load_settings(DEPLOY / "compose/streamfilter.yaml").kafka
    name, *arguments = shlex.split(SERVICES["plant"]["command"])
    given = demo.command.make_context(name, arguments).params
    assert (name, given["kafka"], given["feed"]) == ("demo", kafka.servers, kafka.input)


@pytest.mark.parametrize("folder", ["compose", "kubernetes"])
def test_probes_and_scrapes_can_reach_a_container(folder, monkeypatch):
    monkeypatch.setenv("KAFKA_USERNAME", "name")
    monkeypatch.setenv("KAFKA_PASSWORD", "secret")
    metrics = load_settings(DEPLOY / folder / "streamfilter.yaml").metrics
    assert (metrics.host, metrics.port) == ("0.0.0.0", 9464)
