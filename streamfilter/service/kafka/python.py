"""The client interface on kafka-python."""

import logging
import ssl
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.structs import OffsetAndMetadata
from kafka.structs import TopicPartition as ClientPartition

from streamfilter.config.settings.service import KafkaSettings, SecuritySettings
from streamfilter.service.interfaces import Message, Unavailable
from streamfilter.service.kafka import client
from streamfilter.service.kafka import client_support as support
from streamfilter.service.kafka.client import CommittedOffset, MessageBatch, Refused, TopicPartition
from streamfilter.service.kafka.oauth import Tokens
from streamfilter.service.kafka.python_fetch import fetch

QUERY_TIMEOUT_MS, TIMEOUT_MS = int(1000 * client.QUERY_TIMEOUT), int(1000 * client.TIMEOUT)
Fetch = Callable[[TopicPartition, int, MessageBatch], int]
TAKE_CLASSES = {"partition_assignment_strategy", "partitioner"}  # which no file can give
REJECTED = (
    errors.InvalidRecordError,
    errors.InvalidTimestampError,
    errors.MessageSizeTooLargeError,
    errors.RecordListTooLargeError,
)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError) as error:
        raise support.refused_login(error) from None
    except errors.KafkaConfigurationError as error:
        raise Refused(f"kafka.options: {error}") from None
    except REJECTED as error:
        raise client.Rejected(str(error)) from None
    except errors.OffsetOutOfRangeError as error:
        raise client.OutOfRange(str(error)) from None
    except errors.KafkaError as error:
        raise support.failure(str(error)) from None


def _offsets(
    offsets: client.Offsets,
) -> dict[ClientPartition, OffsetAndMetadata]:
    """confluent-kafka ends the metadata with NUL, and reads on past any that lacks it."""
    return {
        ClientPartition(*tp): OffsetAndMetadata(offset, metadata + "\0")
        for tp, (offset, metadata) in offsets.items()
    }


def _close(consumer: KafkaConsumer) -> None:
    with suppress(errors.KafkaError):
        consumer.close(autocommit=False, timeout_ms=QUERY_TIMEOUT_MS)


class PythonConsumer:
    def __init__(self, consumer: KafkaConsumer, fetch: Fetch) -> None:
        self._consumer, self._fetch = consumer, fetch

    @_translated()
    def offset_range(self, tp: TopicPartition) -> range:
        asked = ClientPartition(*tp)
        first = self._consumer.beginning_offsets([asked], QUERY_TIMEOUT_MS)[asked]
        return range(first, self._consumer.end_offsets([asked], QUERY_TIMEOUT_MS)[asked])

    @_translated()
    def offset_at(self, tp: TopicPartition, stamp: int) -> int | None:
        asked = ClientPartition(*tp)
        found = self._consumer.offsets_for_times({asked: stamp}, TIMEOUT_MS)[asked]
        return found.offset if found else None

    @_translated()
    def committed(self, tp: TopicPartition) -> CommittedOffset | None:
        found = self._consumer.committed(ClientPartition(*tp), True, TIMEOUT_MS)
        return CommittedOffset(found.offset, (found.metadata or "").rstrip("\0")) if found else None

    @_translated()
    def assign(self, offsets: Mapping[TopicPartition, int]) -> None:
        self._consumer.assign([ClientPartition(*tp) for tp in offsets])
        for tp, offset in offsets.items():
            self._consumer.seek(ClientPartition(*tp), offset)

    def pause(self, partitions: Collection[TopicPartition], paused: bool) -> None:
        switch = self._consumer.pause if paused else self._consumer.resume
        switch(*(ClientPartition(*tp) for tp in partitions))

    @_translated()
    def read(self, limit: int, wait: float) -> dict[TopicPartition, MessageBatch]:
        batches: dict[TopicPartition, MessageBatch] = {}
        deadline = time.monotonic() + wait
        while limit > 0:
            try:
                polled = self._consumer.poll(1000 * max(deadline - time.monotonic(), 0), limit)
            except errors.CorruptRecordError:
                return self._read_leniently(batches)
            # Only an empty poll shows that no error is pending. Pausing with one hangs the client.
            if not polled and time.monotonic() >= deadline:
                break
            for tp, records in polled.items():
                messages, offsets, _ = batches.setdefault(
                    TopicPartition(*tp), MessageBatch([], [], [])
                )
                messages += [
                    (r.key, r.value, r.timestamp if r.timestamp > 0 else None, r.headers or None)
                    for r in records
                ]
                offsets += [r.offset for r in records]
                limit -= len(records)
        return batches

    def _read_leniently(
        self, batches: dict[TopicPartition, MessageBatch]
    ) -> dict[TopicPartition, MessageBatch]:
        """The consumer does not say in which partition it failed, so add a fetch from each."""
        for each in self._consumer.assignment() - self._consumer.paused():
            tp = TopicPartition(*each)
            batch = batches.get(tp, MessageBatch([], [], []))
            self._consumer.seek(each, self._fetch(tp, self.position(tp), batch))
            if batch.messages or batch.unreadable:
                batches[tp] = batch
        return batches

    @_translated()
    def position(self, tp: TopicPartition) -> int:
        position = self._consumer.position(ClientPartition(*tp), QUERY_TIMEOUT_MS)
        if position is None:
            raise Unavailable("the brokers did not say where a partition starts")
        return position

    def lag(self, tp: TopicPartition) -> int | None:
        end = self._consumer.highwater(ClientPartition(*tp))
        return None if end is None else max(end - self.position(tp), 0)

    def close(self) -> None:
        _close(self._consumer)


class PythonProducer:
    def __init__(self, producer: KafkaProducer, group: str) -> None:
        self._producer, self._group = producer, group
        self._sent: list[Any] = []  # futures

    @_translated()
    def begin(self) -> None:
        self._producer.begin_transaction()

    @_translated()
    def send(self, tp: TopicPartition, messages: Sequence[Message]) -> None:
        """This client sends neither a null header nor a message that is null throughout."""
        topic, partition = tp
        try:
            for key, value, stamp, headers in messages:
                key = b"" if key is None and value is None else key
                headers = headers and [(name, content or b"") for name, content in headers]
                self._sent.append(self._producer.send(topic, value, key, headers, partition, stamp))
        except errors.KafkaError:
            self.flush()  # an earlier message may be the cause
            raise

    @_translated()
    def flush(self) -> None:
        try:
            self._producer.flush(client.TIMEOUT)
        except errors.UnknownError:  # how it reports a batch that it has split in two
            raise client.Rejected("a batch is over the topic's max.message.bytes") from None
        sent, self._sent = self._sent, []
        failed = [future for future in sent if not future.succeeded()]
        for future in sorted(failed, key=lambda each: not isinstance(each.exception, REJECTED)):
            future.get(client.QUERY_TIMEOUT)

    @_translated()
    def commit(self, offsets: client.Offsets) -> None:
        self.flush()  # this client can commit a transaction in which a send has failed

        def finish() -> None:
            if offsets:
                self._producer.send_offsets_to_transaction(_offsets(offsets), self._group)
            self._producer.commit_transaction()

        support.within(client.TIMEOUT, finish)

    def close(self) -> None:
        try:
            self._producer.close(0)
        except errors.KafkaError:  # it flushes first, so it can close only once all has timed out
            threading.Thread(target=self._producer.close, daemon=True).start()


class PythonGroupMember(ConsumerRebalanceListener):
    def __init__(self, consumer: KafkaConsumer, topic: str) -> None:
        self._owned: set[int] | None = None
        self._consumer = consumer
        consumer.subscribe([topic], listener=self)

    def on_partitions_assigned(self, assigned: set[ClientPartition]) -> None:
        self._consumer.pause(*assigned)
        self._owned = {each.partition for each in assigned}

    def on_partitions_revoked(self, revoked: set[ClientPartition]) -> None:
        self._owned = None

    @_translated()
    def poll(self, wait: float) -> set[int] | None:
        # A join that completes between two polls is discarded, so wait longer for one.
        self._consumer.poll(1000 * (wait if self._owned is not None else max(wait, 1)))
        return self._owned

    @_translated()
    def commit(self, offsets: client.Offsets) -> None:
        self._consumer.commit(_offsets(offsets), QUERY_TIMEOUT_MS)

    def close(self) -> None:
        _close(self._consumer)


class _Causes(logging.Handler):
    """The client retries a failed connection, and tells only its log why."""

    def __init__(self) -> None:
        super().__init__()
        self.heard: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(record.args, tuple):
            self.heard += [str(arg) for arg in record.args if isinstance(arg, Exception)]


class _TokenProvider(AbstractTokenProvider):
    def __init__(self, security: SecuritySettings) -> None:
        self._tokens, self._extensions = Tokens(security), security.extensions

    def token(self) -> str:
        return self._tokens.current()[0]

    def extensions(self) -> dict[str, str]:
        return self._extensions


def _tls(security: SecuritySettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=security.ca)
        if security.certificate:
            context.load_cert_chain(security.certificate, security.key, security.key_password or "")
    except OSError as error:
        raise support.refused_certificate(f"cannot load the files: {error}") from None
    return context


class PythonCluster(client.Cluster):
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._connected: KafkaAdminClient | None = None
        self._network: Any = None  # for fetches of our own
        self._options = {name.replace(".", "_"): v for name, v in settings.options.items()}
        known = KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
        if unknown := sorted(self._options.keys() - (known.keys() - TAKE_CLASSES)):
            raise Refused(f"kafka.options: kafka-python does not accept {', '.join(unknown)}")
        security = settings.security
        self._common: dict[str, Any] = {
            "bootstrap_servers": settings.servers.split(","),
            "bootstrap_timeout_ms": QUERY_TIMEOUT_MS,
            "client_id": "streamfilter",
            "allow_auto_create_topics": False,
            "metrics_enabled": False,
            "reconnect_backoff_max_ms": 2000,
            "security_protocol": security.protocol,
            "ssl_context": _tls(security) if security.protocol.endswith("SSL") else None,
            "sasl_mechanism": security.sasl,
            "sasl_plain_username": security.username,
            "sasl_plain_password": security.password,
            "sasl_oauth_token_provider": _TokenProvider(security),
        }

    @_translated()
    def _open(self, kind: Any, **own: Any) -> Any:
        if self._settings.security.sasl == "OAUTHBEARER":
            self._common["sasl_oauth_token_provider"].token()  # the client would hide a failure
        networks = []

        def network(**config: Any) -> Any:
            networks.append(kind.DEFAULT_CONFIG["kafka_client"](**config))
            return networks[-1]

        config = {**self._common, **own, **self._options, "kafka_client": network}
        causes, log = _Causes(), logging.getLogger("kafka.net")
        log.addHandler(causes)
        try:
            return kind(**{name: v for name, v in config.items() if name in kind.DEFAULT_CONFIG})
        except errors.KafkaError as error:
            for opened in networks:  # a failed constructor leaves its thread running
                opened.close()
            support.raise_permanent(causes.heard, r"Sasl\w+Error")
            if isinstance(error, errors.KafkaTimeoutError) and causes.heard:
                # The client drops an answer that arrives together with the end of the stream.
                hung_up = self._settings.security.sasl and "disconnected" in causes.heard[0]
                hint = "; it may have refused the login" if hung_up else ""
                raise Unavailable(causes.heard[0] + hint) from None
            raise
        finally:
            log.removeHandler(causes)

    @contextmanager
    def _admin(self) -> Iterator[KafkaAdminClient]:
        self._connected = self._connected or self._open(
            KafkaAdminClient, request_timeout_ms=2 * QUERY_TIMEOUT_MS
        )
        try:
            with _translated():
                yield self._connected
        except Unavailable:
            self.close()
            raise

    def describe(self, topics: Collection[str]) -> dict[str, client.TopicDescription]:
        found = {}
        with self._admin() as admin:
            for topic in admin.describe_topics([*topics]):
                name, partitions = topic["name"], topic["partitions"]
                if (error := errors.for_code(topic["error_code"])) is errors.NoError:
                    identity = str(topic.get("topic_id") or "0" * 32).replace("-", "")
                    replicas = min((len(each["replica_nodes"]) for each in partitions), default=0)
                    found[name] = client.TopicDescription(identity, len(partitions), replicas)
                elif error is not errors.UnknownTopicOrPartitionError:
                    raise error(name)
        return found

    def topics(self) -> list[str]:
        with self._admin() as admin:
            return list(admin.list_topics())

    def _fetch(self, tp: TopicPartition, start: int, batch: MessageBatch) -> int:
        with self._admin() as admin:
            (topic,) = admin.describe_topics([tp.topic])
            leaders = {each["partition_index"]: each["leader_id"] for each in topic["partitions"]}
            if not self._network:
                config = KafkaConsumer.DEFAULT_CONFIG | self._common | self._options
                self._network = config["kafka_client"](**config)
                self._network.check_version()
            return fetch(self._network, leaders.get(tp.partition, -1), tp, start, batch)

    def configuration(self, topic: str) -> dict[str, str]:
        with self._admin() as admin:
            asked = ConfigResource(ConfigResourceType.TOPIC, topic)
            entries = admin.describe_configs([asked], config_filter="all")["topic"][topic]
            return {name: entry["value"] for name, entry in entries.items()}

    def create(
        self, topic: str, partitions: int, config: dict[str, str], replicas: int = -1
    ) -> None:
        new = {"num_partitions": partitions, "replication_factor": replicas}
        with self._admin() as admin, suppress(errors.TopicAlreadyExistsError):
            admin.create_topics({topic: new | {"configs": config}})

    def grow(self, topic: str, partitions: int) -> None:
        with self._admin() as admin, suppress(errors.InvalidPartitionsError):
            admin.create_partitions({topic: partitions})

    def _consumer(self, **own: Any) -> KafkaConsumer:
        return self._open(
            KafkaConsumer,
            group_id=self._settings.group_id,
            enable_auto_commit=False,
            isolation_level="read_committed",
            fetch_max_wait_ms=support.FETCH_WAIT_MS,
            max_partition_fetch_bytes=support.FETCH_BYTES,
            session_timeout_ms=support.SESSION_MS,
            heartbeat_interval_ms=support.HEARTBEAT_MS,
            **own,
        )

    def consumer(self) -> PythonConsumer:
        return PythonConsumer(self._consumer(auto_offset_reset="none"), self._fetch)

    @_translated()
    def producer(
        self, transactional_id: str | None = None, limit: int = client.DEFAULT_LIMIT
    ) -> PythonProducer:
        request_ms = int(self._options.get("request_timeout_ms", 2 * QUERY_TIMEOUT_MS))
        linger_ms = int(self._options.get("linger_ms", support.LINGER_MS))
        opened = self._open(
            KafkaProducer,
            transactional_id=transactional_id,
            transaction_timeout_ms=support.TRANSACTION_MS,
            batch_size=min(support.BATCH_BYTES, limit // 2),
            linger_ms=linger_ms,
            max_request_size=support.request_limit(self._settings),
            request_timeout_ms=request_ms,
            delivery_timeout_ms=request_ms + linger_ms + 1000,  # nothing lands after we give up
            max_block_ms=TIMEOUT_MS,
            retry_backoff_ms=10,
        )
        producer = PythonProducer(opened, self._settings.group_id)
        try:
            if transactional_id:
                opened.init_transactions()
        except errors.KafkaError:
            producer.close()
            raise
        return producer

    def member(self) -> PythonGroupMember:
        return PythonGroupMember(self._consumer(), self._settings.partitioned_topic)

    def close(self) -> None:
        for opened in filter(None, (self._connected, self._network)):
            opened.close()
        self._connected = self._network = None
