"""The transport on kafka-python."""

import logging
import ssl
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.net.compat import KafkaNetClient
from kafka.structs import OffsetAndMetadata, TopicPartition

from streamfilter.config.settings.service import KafkaSettings, SecuritySettings
from streamfilter.service.kafka import common
from streamfilter.service.kafka.transport import (
    PATIENCE,
    PROBE,
    USUAL_LIMIT,
    Batch,
    Bookmark,
    Headers,
    Message,
    Place,
    Refused,
    Unavailable,
)

PROBE_MS, PATIENCE_MS = int(1000 * PROBE), int(1000 * PATIENCE)
LASTING = (
    errors.AuthorizationError,
    errors.InvalidConfigurationError,
    errors.InvalidRecordError,
    errors.InvalidReplicationFactorError,
    errors.InvalidTimestampError,
    errors.MessageSizeTooLargeError,
    errors.PolicyViolationError,
)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError) as error:
        raise common.refused_login(error) from None
    except errors.KafkaConfigurationError as error:
        raise Refused(f"kafka.options: {error}") from None
    except LASTING as error:
        raise common.refused_request(error) from None
    except errors.KafkaError as error:
        raise Unavailable(str(error)) from None


def _offsets(bookmarks: Mapping[Place, Bookmark]) -> dict[TopicPartition, OffsetAndMetadata]:
    return {TopicPartition(*place): OffsetAndMetadata(*at) for place, at in bookmarks.items()}


def _close(consumer: KafkaConsumer) -> None:
    with suppress(errors.KafkaError):
        consumer.close(autocommit=False, timeout_ms=PROBE_MS)


class PythonReader:
    def __init__(self, consumer: KafkaConsumer) -> None:
        self._consumer = consumer

    @_translated()
    def span(self, place: Place) -> range:
        asked = TopicPartition(*place)
        first = self._consumer.beginning_offsets([asked], PROBE_MS)[asked]
        return range(first, self._consumer.end_offsets([asked], PROBE_MS)[asked])

    @_translated()
    def bookmark(self, place: Place) -> Bookmark | None:
        found = self._consumer.committed(TopicPartition(*place), True, PATIENCE_MS)
        return Bookmark(found.offset, found.metadata or "") if found else None

    @_translated()
    def follow(self, offsets: Mapping[Place, int]) -> None:
        self._consumer.assign([TopicPartition(*place) for place in offsets])
        for place, offset in offsets.items():
            self._consumer.seek(TopicPartition(*place), offset)

    def pause(self, places: Collection[Place], paused: bool) -> None:
        switch = self._consumer.pause if paused else self._consumer.resume
        switch(*(TopicPartition(*place) for place in places))

    @_translated()
    def read(self, limit: int, wait: float) -> dict[Place, Batch]:
        batches: dict[Place, Batch] = {}
        deadline = time.monotonic() + wait
        while limit > 0 and (left := deadline - time.monotonic()) > 0:
            for place, records in self._consumer.poll(1000 * left, limit).items():
                messages, offsets = batches.setdefault(Place(*place), Batch([], []))
                messages += [
                    (r.key, r.value, r.timestamp if r.timestamp > 0 else None, r.headers or None)
                    for r in records
                ]
                offsets += [r.offset for r in records]
                limit -= len(records)
        return batches

    @_translated()
    def position(self, place: Place) -> int:
        position = self._consumer.position(TopicPartition(*place), PROBE_MS)
        if position is None:
            raise Unavailable("the brokers did not say where a partition starts")
        return position

    def lag(self, place: Place) -> int | None:
        end = self._consumer.highwater(TopicPartition(*place))
        return None if end is None else max(end - self.position(place), 0)

    def close(self) -> None:
        _close(self._consumer)


def _sendable(message: Message) -> tuple[int | None, bytes | None, bytes | None, Headers]:
    """This client sends neither a null header nor a message that is null throughout."""
    key, value, stamp, headers = message
    filled: Headers = [(name, content or b"") for name, content in headers] if headers else []
    return stamp, b"" if key is None and value is None else key, value, filled


class PythonWriter:
    def __init__(self, producer: KafkaProducer, group: str) -> None:
        self._producer, self._group = producer, group
        self._sent: list[Any] = []
        # The halves of a split batch could fail unseen, since only its first message has a future.
        producer._sender._can_split = lambda *_: False

    @_translated()
    def begin(self) -> None:
        self._producer.begin_transaction()

    @_translated()
    def send(self, place: Place, messages: Sequence[Message]) -> None:
        """The client's `send` opens each batch, and its future stands for the whole of it.

        The other messages go straight into that batch, at a quarter of the cost.
        """
        target, accumulator = TopicPartition(*place), self._producer._accumulator
        rest = map(_sendable, messages)
        first = next(rest, None)
        while first:
            stamp, key, value, headers = first
            self._sent.append(
                self._producer.send(place.topic, value, key, headers, place.partition, stamp)
            )
            with accumulator._tp_lock(target):
                batches = accumulator._batches[target]
                append = batches[-1].records.append if batches else lambda *_: None
                first = next((message for message in rest if append(*message) is None), None)

    @_translated()
    def flush(self) -> None:
        self._producer.flush(PATIENCE)
        sent, self._sent = self._sent, []
        for future in sent:
            if not future.succeeded():
                future.get(PROBE)

    @_translated()
    def commit(self, bookmarks: Mapping[Place, Bookmark]) -> None:
        self.flush()  # this client can commit a transaction in which a send has failed

        def finish() -> None:
            if bookmarks:
                self._producer.send_offsets_to_transaction(_offsets(bookmarks), self._group)
            self._producer.commit_transaction()

        common.within(PATIENCE, finish)

    def close(self) -> None:
        with suppress(errors.KafkaError):  # it flushes first, and gives up if that fails
            self._producer.close(0)
        self._producer._sender.force_close()


class PythonMember(ConsumerRebalanceListener):
    def __init__(self, consumer: KafkaConsumer, topic: str) -> None:
        self._owned: set[int] | None = None
        self._consumer = consumer
        consumer.subscribe([topic], listener=self)

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        self._owned = {each.partition for each in assigned}

    def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self._owned = None

    @_translated()
    def poll(self, wait: float) -> set[int] | None:
        # A join that completes between two polls is discarded, so wait longer for one.
        self._consumer.poll(1000 * (wait if self._owned is not None else max(wait, 1)))
        return self._owned

    @_translated()
    def commit(self, bookmarks: Mapping[Place, Bookmark]) -> None:
        self._consumer.commit(_offsets(bookmarks), PROBE_MS)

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


def _tls(security: SecuritySettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=security.ca)
        if security.certificate:
            context.load_cert_chain(security.certificate, security.key, security.key_password or "")
    except OSError as error:
        raise common.refused_certificate(f"cannot load the files: {error}") from None
    return context


class PythonCluster:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._connected: KafkaAdminClient | None = None
        self._options = {name.replace(".", "_"): v for name, v in settings.options.items()}
        known = KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
        if unknown := sorted(self._options.keys() - known):
            raise Refused(f"kafka.options: kafka-python does not accept {', '.join(unknown)}")
        security = settings.security
        self._common = {
            "bootstrap_servers": settings.servers.split(","),
            "bootstrap_timeout_ms": PROBE_MS,
            "client_id": "streamfilter",
            "allow_auto_create_topics": False,
            "metrics_enabled": False,
            "reconnect_backoff_max_ms": 2000,
            "security_protocol": security.protocol,
            "ssl_context": _tls(security) if security.protocol.endswith("SSL") else None,
            "sasl_mechanism": security.username and security.mechanism,
            "sasl_plain_username": security.username,
            "sasl_plain_password": security.password,
        }

    @_translated()
    def _open(self, kind: Any, **own: Any) -> Any:
        networks: list[KafkaNetClient] = []

        def network(**config: Any) -> KafkaNetClient:
            networks.append(KafkaNetClient(**config))
            return networks[-1]

        config = {**self._common, **own, **self._options, "kafka_client": network}
        causes, log = _Causes(), logging.getLogger("kafka.net.manager")
        log.addHandler(causes)
        try:
            return kind(**{name: v for name, v in config.items() if name in kind.DEFAULT_CONFIG})
        except errors.KafkaError as error:
            for opened in networks:  # a failed constructor leaves its thread running
                opened.close()
            common.raise_lasting(causes.heard, r"Sasl\w+Error")
            if isinstance(error, errors.KafkaTimeoutError) and causes.heard:
                # The client drops an answer that arrives together with the end of the stream.
                hung_up = self._settings.security.username and "disconnected" in causes.heard[0]
                hint = "; it may have refused the login" if hung_up else ""
                raise Unavailable(causes.heard[0] + hint) from None
            raise
        finally:
            log.removeHandler(causes)

    @contextmanager
    def _admin(self) -> Iterator[KafkaAdminClient]:
        self._connected = self._connected or self._open(
            KafkaAdminClient, request_timeout_ms=2 * PROBE_MS
        )
        try:
            with _translated():
                yield self._connected
        except Unavailable:
            self.close()
            raise

    def partitions(self, topic: str) -> int:
        with self._admin() as admin:
            (found,) = admin.describe_topics([topic])
            error = errors.for_code(found["error_code"])
            if error not in (errors.NoError, errors.UnknownTopicOrPartitionError):
                raise error(topic)
            return len(found["partitions"])

    def configuration(self, topic: str) -> dict[str, str]:
        with self._admin() as admin:
            asked = ConfigResource(ConfigResourceType.TOPIC, topic)
            entries = admin.describe_configs([asked], config_filter="all")["topic"][topic]
            return {name: entry["value"] for name, entry in entries.items()}

    def create(self, topic: str, partitions: int, configuration: Mapping[str, str]) -> None:
        with self._admin() as admin, suppress(errors.TopicAlreadyExistsError):
            admin.create_topics({topic: {"num_partitions": partitions, "configs": configuration}})

    def grow(self, topic: str, partitions: int) -> None:
        with self._admin() as admin, suppress(errors.InvalidPartitionsError):
            admin.create_partitions({topic: partitions})

    def _consumer(self) -> KafkaConsumer:
        return self._open(
            KafkaConsumer,
            group_id=self._settings.group_id,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_wait_ms=common.FETCH_WAIT_MS,
            max_partition_fetch_bytes=common.FETCH_BYTES,
            session_timeout_ms=common.SESSION_MS,
            heartbeat_interval_ms=common.HEARTBEAT_MS,
        )

    def reader(self) -> PythonReader:
        return PythonReader(self._consumer())

    @_translated()
    def writer(self, transactional_id: str | None = None, limit: int = USUAL_LIMIT) -> PythonWriter:
        producer = self._open(
            KafkaProducer,
            transactional_id=transactional_id,
            transaction_timeout_ms=common.TRANSACTION_MS,
            batch_size=min(common.BATCH_BYTES, limit // 2),
            linger_ms=common.LINGER_MS,
            max_request_size=common.REQUEST_BYTES,
            max_block_ms=PATIENCE_MS,
            retry_backoff_ms=10,
        )
        writer = PythonWriter(producer, self._settings.group_id)
        try:
            if transactional_id:
                producer.init_transactions()
        except errors.KafkaError:
            writer.close()
            raise
        return writer

    def member(self) -> PythonMember:
        return PythonMember(self._consumer(), self._settings.input)

    def close(self) -> None:
        if self._connected:
            self._connected.close()
        self._connected = None
