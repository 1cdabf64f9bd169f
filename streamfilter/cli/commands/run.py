"""`streamfilter run`."""

import gc
import logging
import os
import signal
from collections.abc import Callable

import click

from streamfilter.cli.connection import connected, service_config


def on_signal(action: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: action())


def spare_the_collector() -> None:
    """A batch makes many objects that die with it. Scanning them took a third of the time."""
    gc.freeze()
    gc.set_threshold(200_000, 5, 5)


@click.command()
@service_config
@click.option(
    "--metrics-port",
    type=click.IntRange(0, 65535),
    help="In place of metrics.port, for several replicas on one host. 0 takes any free port.",
)
@click.option("--log-level", type=click.Choice(["debug", "info", "warning"]), default="info")
def command(config: str, metrics_port: int | None, log_level: str) -> None:
    """Clean what comes on Kafka or MQTT, until stopped.

    To scale out on Kafka, start more replicas with the same file.
    """
    on_signal(lambda: os._exit(0))  # nothing is held yet, and compiling cannot be interrupted

    from streamfilter.config.loading import load_settings
    from streamfilter.service.loop import Service, warm_up
    from streamfilter.service.metrics import Metrics
    from streamfilter.service.metrics.server import serving

    settings = load_settings(config, metrics={"port": metrics_port})
    log = logging.getLogger(__name__)
    with connected(settings, log_level) as broker:
        metrics = Metrics(settings.metrics, broker.client)
        service = Service(settings, broker.transport(metrics), metrics)
        probes = {"/healthz": service.why_not_alive, "/readyz": service.why_not_ready}
        with serving(settings.metrics, metrics.registry, probes) as port:
            facts = {
                "input": broker.input,
                "output": broker.output,
                "client": broker.client,
                "guarantee": broker.guarantee,
                "metrics": f"http://{settings.metrics.host}:{port}/metrics",
            }
            log.info("starting", extra=facts)
            warm_up()
            spare_the_collector()
            on_signal(service.stop)
            service.run()
    log.info("stopped")
