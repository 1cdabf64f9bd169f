"""What both clients share: limits, time-outs, and the words for a refusal."""

import re
import threading
from collections.abc import Callable
from concurrent.futures import Future

from streamfilter.service.kafka.transport import Refused, Unavailable

FETCH_WAIT_MS = 100  # a request queues behind an idle fetch for this long
FETCH_BYTES = 2 << 20
BATCH_BYTES = 512 << 10  # of one batch that is sent
LINGER_MS = 1000  # a flush or a commit ends the wait
REQUEST_BYTES = 64 << 20
TRANSACTION_MS = 300_000  # long enough for a checkpoint of many streams
SESSION_MS, HEARTBEAT_MS = 10_000, 1_000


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


def raise_lasting(causes: list[str], bad_login: str) -> None:
    """Raise any of these causes of a failed connection that no retry can mend."""
    for cause in causes:
        if re.search(bad_login, cause):
            raise refused_login(cause) from None
        if "certificate" in cause.lower():
            raise refused_certificate(cause) from None


def refused_login(detail: object) -> Refused:
    return Refused(
        f"Kafka refused the login ({detail}). "
        "Check kafka.security.username, .password and .mechanism."
    )


def refused_certificate(detail: object) -> Refused:
    return Refused(
        f"the TLS handshake with Kafka failed ({detail}). Check kafka.security.ca, "
        ".certificate, .key and .key_password, and that the broker's certificate names its host."
    )


def refused_request(detail: object) -> Refused:
    return Refused(f"Kafka refused a request ({detail})")
