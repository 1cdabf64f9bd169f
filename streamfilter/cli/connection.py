"""What the commands that talk to Kafka share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import click

from streamfilter.base.errors import StreamfilterError

if TYPE_CHECKING:
    from streamfilter.config.settings import Settings
    from streamfilter.service.kafka.client import Cluster

service_config = click.option(
    "-c",
    "--config",
    type=click.Path(dir_okay=False),
    required=True,
    help="The service's YAML file.",
)


@contextmanager
def connected(settings: "Settings", log_level: str = "warning") -> Iterator["Cluster"]:
    from streamfilter.service.interfaces import Unavailable
    from streamfilter.service.kafka import connect, kafka_settings
    from streamfilter.service.logs import start_logging

    kafka = kafka_settings(settings)
    start_logging(log_level)
    try:
        with closing(connect(kafka)) as cluster:
            yield cluster
    except Unavailable as error:
        raise StreamfilterError(
            f"Kafka does not answer at {kafka.servers} ({error}). "
            "Check kafka.bootstrap_servers and kafka.security, and that the brokers are up."
        ) from None
