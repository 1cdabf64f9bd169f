"""What the commands that talk to a broker share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, cast

import click

from streamfilter.base.errors import StreamfilterError

if TYPE_CHECKING:
    from streamfilter.config.settings import Settings
    from streamfilter.service.broker import Broker
    from streamfilter.service.kafka.broker import KafkaBroker
    from streamfilter.service.kafka.client import Cluster

service_config = click.option(
    "-c",
    "--config",
    type=click.Path(dir_okay=False),
    required=True,
    help="The service's YAML file.",
)


@contextmanager
def connected(settings: "Settings", log_level: str = "warning") -> Iterator["Broker"]:
    from streamfilter.service.broker import broker_for
    from streamfilter.service.interfaces import Unavailable
    from streamfilter.service.logs import start_logging

    start_logging(log_level)
    with closing(broker_for(settings)) as broker:
        try:
            yield broker
        except Unavailable as error:
            raise StreamfilterError(f"{broker.silence} ({error}). {broker.advice}") from None


@contextmanager
def kafka_cluster(settings: "Settings") -> Iterator["Cluster"]:
    with connected(settings) as broker:
        yield cast("KafkaBroker", broker).cluster
