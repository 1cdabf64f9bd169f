"""What both clients share: limits, time-outs, and the words for a refusal."""

import re
import threading
from collections.abc import Callable
from concurrent.futures import Future

from streamfilter.config.settings.service import KafkaSettings
from streamfilter.service.interfaces import Unavailable
from streamfilter.service.kafka.client import Refused

FETCH_WAIT_MS = 100  # a request queues behind an idle fetch for this long
FETCH_BYTES = 2 << 20
BATCH_BYTES = 512 << 10  # of one batch that is sent
LINGER_MS = 1000  # a flush or a commit ends the wait
REQUEST_BYTES = 64 << 20
EVENT_HUBS_BYTES = 1_046_528  # Azure closes the connection on a larger request
TRANSACTION_MS = 300_000  # long enough for a checkpoint of many streams
SESSION_MS, HEARTBEAT_MS = 10_000, 1_000
PERMANENT = {  # the protocol's errors that no retry mends, and the cure of each
    "AUTHORIZATION_FAILED": "",
    "FENCED_INSTANCE_ID": "Give each replica its own group.instance.id in kafka.options.",
    "GROUP_MAX_SIZE_REACHED": "Run fewer replicas.",
    "INCONSISTENT_GROUP_PROTOCOL": "Another program uses this group. Name a new kafka.group.",
    "INVALID_CONFIG": "",
    "INVALID_GROUP_ID": "Change kafka.group.",
    "INVALID_REPLICATION_FACTOR": "",
    "INVALID_REQUEST": "",
    "INVALID_SESSION_TIMEOUT": "Set a session.timeout.ms that the brokers allow in kafka.options.",
    "INVALID_TOPIC": "Kafka takes '.' and '_' in names for the same. Choose another name.",
    "INVALID_TRANSACTION_TIMEOUT": (
        "Set a transaction.timeout.ms in kafka.options that is within the brokers' "
        "transaction.max.timeout.ms."
    ),
    "POLICY_VIOLATION": "",
    "UNSUPPORTED_COMPRESSION_TYPE": "Change compression.type in kafka.options.",
    "UNSUPPORTED_FOR_MESSAGE_FORMAT": "",
}


def request_limit(settings: KafkaSettings) -> int:
    """The most bytes that one request may have. No topic's settings tell."""
    options = {name.replace("_", "."): value for name, value in settings.options.items()}
    usual = EVENT_HUBS_BYTES if ".servicebus." in settings.servers else REQUEST_BYTES
    return int(options.get("max.request.size") or options.get("message.max.bytes") or usual)


def failure(detail: str) -> Refused | Unavailable:
    """What to raise for an error that holds the protocol's name, in either client's spelling."""
    for name, cure in PERMANENT.items():
        if name in detail or name.title().replace("_", "") in detail:
            return Refused(f"Kafka refused a request ({detail}). {cure}".rstrip())
    return Unavailable(detail)


def within(seconds: float, call: Callable[[], object]) -> None:
    """Give up on a call that overstays. With the brokers away, both clients' commits never end."""
    outcome: Future[object] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        outcome.result(seconds)
    except TimeoutError:
        raise Unavailable(f"the brokers did not answer within {seconds:g} s") from None


def raise_permanent(causes: list[str], bad_login: str) -> None:
    """Raise any of these causes of a failed connection that no retry can mend."""
    for cause in causes:
        if re.search(bad_login, cause):
            raise refused_login(cause) from None
        if "certificate" in cause.lower():
            raise refused_certificate(cause) from None


def refused_login(detail: object) -> Refused:
    return Refused(
        f"Kafka refused the login ({detail}). "
        "Check the credentials and the mechanism in kafka.security."
    )


def refused_certificate(detail: object) -> Refused:
    return Refused(
        f"the TLS handshake with Kafka failed ({detail}). Check kafka.security.ca, "
        ".certificate, .key and .key_password, and that the broker's certificate names its host."
    )
