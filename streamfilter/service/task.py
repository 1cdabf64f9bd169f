"""What the loop asks of each piece of work that a replica owns."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from streamfilter.config.settings import Settings
from streamfilter.config.settings.service import KafkaSettings
from streamfilter.service.kafka.client import (
    Causes,
    Cluster,
    Consumer,
    MessageBatch,
    TopicPartition,
)
from streamfilter.service.kafka.membership import Membership
from streamfilter.service.kafka.topics import Topic
from streamfilter.service.metrics import Metrics


class Context(NamedTuple):
    settings: Settings
    kafka: KafkaSettings
    model: Mapping[str, bytes] | None  # what new streams start from
    cluster: Cluster
    topics: Mapping[str, Topic]  # by role
    membership: Membership
    metrics: Metrics
    rejected: dict[int, Causes]  # by task: what the brokers refused since its last commit


class Task(Protocol):
    """After any failure a task is closed, and a new one starts from the last commit."""

    positions: dict[TopicPartition, int]  # where it reads on

    @property
    def streams(self) -> int:
        """How many it holds."""

    def fetch(self) -> None:
        """Fence the last owner, and read what it left. Runs beside other tasks."""

    def restore(self) -> bool:
        """Get ready to step. Returns whether there is anything to commit first."""

    def step(self, batches: Mapping[TopicPartition, MessageBatch], consumer: Consumer) -> bool:
        """Work on the batches from its positions. Returns whether there is anything to commit."""

    def finish(self) -> bool:
        """Like `step`, before a clean stop."""

    def commit(self) -> None:
        """Runs beside other tasks."""

    def close(self) -> None: ...
