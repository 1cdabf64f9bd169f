"""Kafka as the service's transport: the group's partitions, read by one consumer."""

import time
from collections import ChainMap
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager

from streamfilter.config.settings import Settings
from streamfilter.pipeline.messages import MessagePipeline
from streamfilter.service.interfaces import Restart, Sink, Source, StateStore, Unavailable
from streamfilter.service.kafka import is_keyed_by_topic, kafka_settings, topics
from streamfilter.service.kafka.client import Cluster, Consumer, Refused, TopicDescription
from streamfilter.service.kafka.membership import Membership
from streamfilter.service.kafka.router import Router
from streamfilter.service.kafka.sink import KafkaSink
from streamfilter.service.kafka.source import KafkaSource
from streamfilter.service.kafka.store import KafkaStateStore
from streamfilter.service.kafka.transaction import Context, Transaction
from streamfilter.service.metrics import Metrics

CHECK_EVERY = 5.0  # seconds between checks of the topics, while no input comes
LONGEST_REBALANCE = 60.0  # seconds


class KafkaTransport:
    name = "Kafka"

    def __init__(self, settings: Settings, cluster: Cluster, metrics: Metrics) -> None:
        self._settings, self._cluster, self._metrics = kafka_settings(settings), cluster, metrics
        self._pipeline = MessagePipeline(settings)  # it only routes
        self._keyed_by_topic = is_keyed_by_topic(settings)
        self.address = self._settings.servers
        self._context: Context | None = None
        self._described: dict[str, TopicDescription] = {}  # when the topics were last prepared
        self._inputs: dict[str, TopicDescription] = {}
        self._check_at = self._assigned_at = self._list_at = 0.0
        self._sources: dict[int, KafkaSource] = {}
        self._router: Router | None = None  # the owner of partition 0 runs it
        self._routing: Future[None] | None = None  # its commit, which runs beside the cleaning
        self._pool, self._router_resources = ThreadPoolExecutor(1, "router"), ExitStack()
        self._consumer: Consumer | None = None
        self._readers: list[KafkaSource | Router] = []  # for which the consumer was opened

    def assignment(self) -> set[int] | None:
        with self._reading():
            context = self._check_topics()
        if (owned := context.membership.owned()) is not None:
            self._assigned_at = time.monotonic()
            return {number for number in owned if number < context.partitioned.partitions}
        if time.monotonic() > self._assigned_at + LONGEST_REBALANCE:
            self._assigned_at = time.monotonic()
            context.membership.rejoin()
            raise Unavailable(f"the group {self._settings.group_id!r} assigns no partitions")
        return None

    @contextmanager
    def open(self, partition: int) -> Iterator[tuple[Source, Sink, StateStore]]:
        context = self._context
        assert context
        try:
            with closing(Transaction(context, str(partition))) as transaction:
                source = self._sources[partition] = KafkaSource(context, transaction, partition)
                sink = KafkaSink(context, transaction, "output", partition)
                yield source, sink, KafkaStateStore(context, transaction, source)
        finally:
            self._sources.pop(partition, None)
            self._described, self._check_at = {}, 0  # a topic's new settings may be the cause
            if partition == 0:
                self._close_router()

    def poll(self, enough: int) -> None:
        with self._reading():
            self._await_router()
            readers: list[KafkaSource | Router] = [*self._sources.values()]
            readers += [self._router] if self._router else []
            if not self._consumer or readers != self._readers:
                self._close_consumer()
                self._consumer, self._readers = self._cluster.consumer(), readers
                self._consumer.assign(dict(ChainMap(*(each.positions for each in readers))))
            consumer = self._consumer
            if polled := consumer.read(min(enough, self._settings.batch), self._settings.linger):
                self._check_at = 0  # they count only if their topic is still the same
                self._check_topics()
            for source in self._sources.values():
                source.receive(polled, consumer)
            if self._router and self._router.receive(polled, consumer):
                self._routing = self._pool.submit(self._router.commit)
            control = self._settings.topic("control")
            for tp in (tp for each in readers for tp in each.positions):
                if tp.topic != control and (lag := consumer.lag(tp)) is not None:
                    self._metrics.lag.labels(*tp).set(lag)

    def close(self) -> None:
        self._close_consumer()
        self._pool.shutdown()
        if self._context:
            self._context.membership.leave()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """After a failure, what was polled but not taken is read again."""
        try:
            yield
        except Unavailable:
            self._close_consumer()
            self._close_router()
            self._described, self._check_at = {}, 0
            raise

    def _check_topics(self) -> Context:
        """Now and then, see that the cluster answers and that the topics are as they were."""
        old, settings, cluster = self._context, self._settings, self._cluster
        if old and time.monotonic() < self._check_at:
            return old
        inputs, listing = self._inputs, settings.patterns and time.monotonic() >= self._list_at
        try:
            described = cluster.describe([t.name for t in old.every_topic]) if old else {}
            if listing or not old or described != self._described:
                inputs = topics.describe_inputs(cluster, settings)
                self._list_at = time.monotonic() + CHECK_EVERY
        except Refused as refusal:  # a broker that starts up knows no topics
            raise Unavailable(str(refusal)) if old else refusal from None
        if not old or (described, inputs) != (self._described, self._inputs):
            found = topics.prepare(cluster, settings, inputs, self._pipeline.joins_tags)
            if not old or found != (old.inputs, old.topics):
                membership = old.membership if old else Membership(cluster)
                shared = membership, self._metrics
                self._context = Context(
                    settings, cluster, *found, *shared, {}, self._keyed_by_topic
                )
                if old and self._context.partitioned != old.partitioned:
                    membership.rejoin()
                self._assigned_at = time.monotonic()
        self._inputs = inputs
        self._described, self._check_at = described, time.monotonic() + CHECK_EVERY
        if old and self._context is not old:
            raise Restart("the topics have changed")
        assert self._context
        return self._context

    def _await_router(self) -> None:
        routing, self._routing, context = self._routing, None, self._context
        if routing:
            routing.result()
        if context and not self._router and 0 in self._sources and "repartition" in context.topics:
            transaction = Transaction(context, "router")
            self._router_resources.callback(transaction.close)
            joins = self._pipeline.joins_tags and self._settings.join_partitions
            self._router = Router(context, transaction, self._pipeline.route if joins else None)

    def _close_router(self) -> None:
        wait(filter(None, [self._routing]))
        self._router = self._routing = None
        self._router_resources.close()

    def _close_consumer(self) -> None:
        if self._consumer:
            self._consumer.close()
            self._consumer = None
            self._metrics.lag.clear()
