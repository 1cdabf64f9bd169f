"""The Kafka transport, on either of two clients."""

from importlib.util import find_spec

from streamfilter.base.errors import UserError
from streamfilter.config.settings import Settings
from streamfilter.config.settings.service import KafkaSettings
from streamfilter.service.kafka.client import Cluster


def kafka_settings(settings: Settings) -> KafkaSettings:
    if settings.kafka is None:
        raise UserError(
            "the configuration has no `kafka` section. "
            "Add one with bootstrap_servers, input and output."
        )
    return settings.kafka


def is_keyed_by_topic(settings: Settings) -> bool:
    """Whether there are several inputs, of whole records whose keys name their streams."""
    given = settings.input
    by_key = given.format == "json" and not given.has_tags and given.stream is None
    return by_key and kafka_settings(settings).several_inputs


def client_name(settings: KafkaSettings) -> str:
    installed = "confluent-kafka" if find_spec("confluent_kafka") else "kafka-python"
    return settings.client or installed


def connect(settings: KafkaSettings) -> Cluster:
    """The cluster through the chosen client. Nothing is sent until it is used."""
    if client_name(settings) == "confluent-kafka":
        from streamfilter.service.kafka.confluent import ConfluentCluster

        return ConfluentCluster(settings)
    from streamfilter.service.kafka.python import PythonCluster

    return PythonCluster(settings)
