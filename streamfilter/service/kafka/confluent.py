"""The client interface on confluent-kafka."""

import logging
import re
import struct
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from operator import methodcaller
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicCollection
from confluent_kafka import TopicPartition as ClientPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic

from streamfilter.config.settings.service import KafkaSettings
from streamfilter.service.interfaces import Message, Unavailable
from streamfilter.service.kafka import client
from streamfilter.service.kafka import client_support as support
from streamfilter.service.kafka.client import CommittedOffset, MessageBatch, Refused, TopicPartition
from streamfilter.service.kafka.oauth import Tokens

LOG = logging.getLogger("kafka")  # as kafka-python's, silent unless asked for
LOG.addHandler(logging.NullHandler())
Config = dict[str, Any]
REJECTED = (
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_TIMESTAMP,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
)
# For a bad name the client sets an error yet returns. A direct call would not notice.
_headers = methodcaller("headers")


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        if error.code() == KafkaError._INVALID_ARG:  # its text can quote the value
            if "ssl." in error.str():
                raise support.refused_certificate(error.str()) from None
            names = re.findall(r'property:? "([\w.]+)"', error.str()) or ["one of them"]
            raise Refused(f"kafka.options: confluent-kafka does not accept {names[0]}") from None
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise client.OutOfRange(error.str()) from None
        name = error.name().replace("TOPIC_EXCEPTION", "INVALID_TOPIC")
        raise support.failure(f"{name}: {error.str()}") from None


def _offsets(offsets: client.Offsets) -> list[ClientPartition]:
    return [ClientPartition(*tp, *committed) for tp, committed in offsets.items()]


def _description(topic: Any) -> client.TopicDescription:
    halves = topic.topic_id.get_most_significant_bits(), topic.topic_id.get_least_significant_bits()
    replicas = min((len(partition.replicas) for partition in topic.partitions), default=0)
    return client.TopicDescription(
        struct.pack(">qq", *halves).hex(), len(topic.partitions), replicas
    )


def _close(consumer: Consumer) -> None:
    with suppress(KafkaException, Unavailable):
        support.within(client.QUERY_TIMEOUT, consumer.close)


class ConfluentConsumer:
    @_translated()
    def __init__(self, config: Config) -> None:
        self._consumer = Consumer(config)
        self._starts: Mapping[TopicPartition, int] = {}

    @_translated()
    def offset_range(self, tp: TopicPartition) -> range:
        marks = self._consumer.get_watermark_offsets(ClientPartition(*tp), client.QUERY_TIMEOUT)
        return range(*marks)

    @_translated()
    def offset_at(self, tp: TopicPartition, stamp: int) -> int | None:
        (found,) = self._consumer.offsets_for_times([ClientPartition(*tp, stamp)], client.TIMEOUT)
        if found.error:
            raise KafkaException(found.error)
        return found.offset if found.offset >= 0 else None

    @_translated()
    def committed(self, tp: TopicPartition) -> CommittedOffset | None:
        (found,) = self._consumer.committed([ClientPartition(*tp)], client.TIMEOUT)
        if found.error:
            raise KafkaException(found.error)
        try:
            metadata = found.metadata or ""
        except UnicodeDecodeError as error:  # it reads on past metadata that does not end in NUL
            metadata = error.object[: error.start].decode()
        return CommittedOffset(found.offset, metadata) if found.offset >= 0 else None

    @_translated()
    def assign(self, offsets: Mapping[TopicPartition, int]) -> None:
        self._starts = dict(offsets)
        self._consumer.assign([ClientPartition(*tp, at) for tp, at in offsets.items()])

    @_translated()
    def pause(self, partitions: Collection[TopicPartition], paused: bool) -> None:
        switch = self._consumer.pause if paused else self._consumer.resume
        switch([ClientPartition(*tp) for tp in partitions])

    @_translated()
    def read(self, limit: int, wait: float) -> dict[TopicPartition, MessageBatch]:
        batches: dict[Any, MessageBatch] = {}
        topic = partition = None
        message: Any
        for message in self._consumer.consume(limit, wait):
            if message.error():
                raise KafkaException(message.error())
            if message.topic() != topic or message.partition() != partition:
                topic, partition = message.topic(), message.partition()
                tp = TopicPartition(topic, partition)
                messages, offsets, unreadable = batches.setdefault(tp, MessageBatch([], [], []))
            time = message.timestamp()[1]
            time = time if time > 0 else None
            try:
                messages.append((message.key(), message.value(), time, _headers(message)))
                offsets.append(message.offset())
            except (UnicodeDecodeError, SystemError):  # the second wraps the first
                unreadable.append((message.offset(), (message.key(), message.value(), time, None)))
        return batches

    @_translated()
    def position(self, tp: TopicPartition) -> int:
        (found,) = self._consumer.position([ClientPartition(*tp)])
        return found.offset if found.offset >= 0 else self._starts[tp]

    @_translated()
    def lag(self, tp: TopicPartition) -> int | None:
        _, end = self._consumer.get_watermark_offsets(ClientPartition(*tp), cached=True)
        return max(end - self.position(tp), 0) if end >= 0 else None

    def close(self) -> None:
        _close(self._consumer)


class ConfluentProducer:
    @_translated()
    def __init__(self, config: Config, transactional_id: str | None, group: Any) -> None:
        self._group = group
        self._failures: list[KafkaError] = []
        failures = self._failures  # the callback must not keep this producer alive
        config["on_delivery"] = lambda error, _: failures.append(error)
        if transactional_id:
            config["transactional.id"] = transactional_id
            config.setdefault("transaction.timeout.ms", support.TRANSACTION_MS)
        self._producer = Producer(config)
        if transactional_id:
            self._producer.init_transactions(client.TIMEOUT)

    @_translated()
    def begin(self) -> None:
        self._producer.begin_transaction()

    @contextmanager
    def _sending(self) -> Iterator[None]:
        """A failed send fails every later call, and only the delivery reports say why."""
        with _translated():
            try:
                yield
            except SystemError as fatal:  # raised amid the delivery reports
                raise Unavailable(str(fatal.__cause__)) from None
            except KafkaException as exception:
                with suppress(KafkaException, SystemError):
                    self._producer.flush(1)
                for error in [*self._failures, exception.args[0]]:
                    if error.code() in REJECTED:
                        raise client.Rejected(error.str()) from None
                raise

    def send(self, tp: TopicPartition, messages: Sequence[Message]) -> None:
        topic, partition = tp
        produce: Any = self._producer.produce
        with self._sending():
            for key, value, time, headers in messages:
                produce(topic, value, key, partition, None, None, time or 0, headers)

    def flush(self) -> None:
        with self._sending():
            if self._producer.flush(client.TIMEOUT):
                raise Unavailable("the brokers did not acknowledge a write in time")
            if self._failures:
                raise KafkaException(self._failures[0])

    def commit(self, offsets: client.Offsets) -> None:
        producer, reached = self._producer, _offsets(offsets)

        def finish() -> None:
            if reached:
                producer.send_offsets_to_transaction(reached, self._group, client.TIMEOUT)
            producer.commit_transaction(client.TIMEOUT)

        with self._sending():
            support.within(client.TIMEOUT, finish)

    def close(self) -> None:
        with suppress(KafkaException, SystemError):
            self._producer.purge(blocking=False)
            self._producer.flush(0)
        del self._producer


class ConfluentGroupMember:
    @_translated()
    def __init__(self, config: Config, topic: str) -> None:
        self._owned: set[int] | None = None
        self._consumer = Consumer(config)
        self._consumer.subscribe([topic], on_assign=self._assigned, on_revoke=self._revoked)

    def _assigned(self, consumer: Consumer, partitions: list[ClientPartition]) -> None:
        consumer.assign(partitions)
        consumer.pause(partitions)
        self._owned = {each.partition for each in partitions}

    def _revoked(self, consumer: Consumer, partitions: list[ClientPartition]) -> None:
        self._owned = None

    @_translated()
    def poll(self, wait: float) -> set[int] | None:
        message = self._consumer.poll(wait)
        if message is not None and message.error():
            raise KafkaException(message.error())
        return self._owned

    @_translated()
    def commit(self, offsets: client.Offsets) -> None:
        reached = _offsets(offsets)
        support.within(
            client.TIMEOUT, lambda: self._consumer.commit(offsets=reached, asynchronous=False)
        )

    def close(self) -> None:
        _close(self._consumer)


class ConfluentCluster(client.Cluster):
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._errors: list[KafkaError] = []
        self._tokens = Tokens(settings.security)

    @cached_property
    @_translated()
    def _admin(self) -> AdminClient:
        return AdminClient(self._config({"error_cb": self._errors.append}))

    def _token(self, _: str) -> tuple[str, float, str, dict[str, str]]:
        return *self._tokens.current(), "streamfilter", self._settings.security.extensions

    def _config(self, own: Config) -> Config:
        security = self._settings.security
        config = {
            "bootstrap.servers": self._settings.servers,
            "client.id": "streamfilter",
            "allow.auto.create.topics": False,
            "reconnect.backoff.max.ms": 2000,
            "socket.keepalive.enable": True,
            "logger": LOG,
            "security.protocol": security.protocol,
            "ssl.ca.location": security.ca,
            "ssl.certificate.location": security.certificate,
            "ssl.key.location": security.key,
            "ssl.key.password": security.key_password,
            "sasl.mechanism": security.sasl,
            "sasl.username": security.username,
            "sasl.password": security.password,
            **own,
            **self._settings.options,
        }
        if security.sasl == "OAUTHBEARER":
            self._tokens.current()  # the client would hide a failure of its callback
            config["oauth_cb"] = self._token
        return {name: value for name, value in config.items() if value is not None}

    def _consumer_config(self, own: Config) -> Config:
        return self._config(
            {
                "group.id": self._settings.group_id,
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
                "fetch.wait.max.ms": support.FETCH_WAIT_MS,
                "max.partition.fetch.bytes": support.FETCH_BYTES,
                "queued.max.messages.kbytes": 8 * support.FETCH_BYTES >> 10,
                "fetch.queue.backoff.ms": 100,  # the client spins for the last millisecond of each
                "partition.assignment.strategy": "range",
                "session.timeout.ms": support.SESSION_MS,
                "heartbeat.interval.ms": support.HEARTBEAT_MS,
                **own,
            }
        )

    @_translated()
    def describe(self, topics: Collection[str]) -> dict[str, client.TopicDescription]:
        names = TopicCollection([*topics])
        asked = self._admin.describe_topics(names, request_timeout=client.QUERY_TIMEOUT)
        found = {}
        try:
            for topic, answer in asked.items():
                if not (failure := answer.exception()):
                    found[topic] = _description(answer.result())
                elif failure.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    self._explain_silence()
                    raise failure
        except (KafkaException, Unavailable):
            self.close()  # it would wait for ever for the broker that it took for the controller
            raise
        self._admin.poll(0)
        self._errors.clear()
        return found

    @_translated()
    def topics(self) -> list[str]:
        try:
            return list(self._admin.list_topics(timeout=client.QUERY_TIMEOUT).topics)
        except KafkaException:
            self._explain_silence()
            raise

    def _explain_silence(self) -> None:
        """The client retries a failed connection, and tells only its error callback why."""
        self._admin.poll(0)
        causes = [e.str() for e in self._errors if e.code() != KafkaError._ALL_BROKERS_DOWN]
        support.raise_permanent(causes, r"SASL authentication error|SASL mechanism")
        if causes:
            raise Unavailable(causes[-1])

    def configuration(self, topic: str) -> dict[str, str]:
        asked = ConfigResource(ConfigResource.Type.TOPIC, topic)
        with suppress(Refused), _translated():
            answer = self._admin.describe_configs([asked], request_timeout=client.QUERY_TIMEOUT)[
                asked
            ]
            return {name: entry.value for name, entry in answer.result().items()}
        return {}

    def create(
        self, topic: str, partitions: int, config: dict[str, str], replicas: int = -1
    ) -> None:
        new = NewTopic(topic, partitions, replicas, config=config)
        self._settle(self._admin.create_topics([new], request_timeout=client.TIMEOUT)[topic])

    def grow(self, topic: str, partitions: int) -> None:
        more = NewPartitions(topic, partitions)
        self._settle(self._admin.create_partitions([more], request_timeout=client.TIMEOUT)[topic])

    @_translated()
    def _settle(self, request: Any) -> None:
        done = (KafkaError.TOPIC_ALREADY_EXISTS, KafkaError.INVALID_PARTITIONS)
        if (failure := request.exception()) and failure.args[0].code() not in done:
            raise failure

    def consumer(self) -> ConfluentConsumer:
        return ConfluentConsumer(self._consumer_config({"auto.offset.reset": "error"}))

    def producer(
        self, transactional_id: str | None = None, limit: int = client.DEFAULT_LIMIT
    ) -> ConfluentProducer:
        config = {
            "enable.idempotence": True,
            "delivery.report.only.error": True,
            "linger.ms": support.LINGER_MS,
            "batch.size": min(support.BATCH_BYTES, limit // 2),
            "message.max.bytes": support.request_limit(self._settings),
            "queue.buffering.max.messages": 0,  # the service bounds each batch itself
            "queue.buffering.max.kbytes": 2**31 - 1,
            "retry.backoff.ms": 10,
        }
        return ConfluentProducer(self._config(config), transactional_id, self._group_metadata)

    @cached_property
    @_translated()
    def _group_metadata(self) -> Any:
        """The group's name with no generation: transactional ids do the fencing."""
        with closing(Consumer({"group.id": self._settings.group_id, "log_level": 0})) as consumer:
            return consumer.consumer_group_metadata()

    def member(self) -> ConfluentGroupMember:
        return ConfluentGroupMember(self._consumer_config({}), self._settings.partitioned_topic)

    def close(self) -> None:
        vars(self).pop("_admin", None)
        self._errors.clear()
