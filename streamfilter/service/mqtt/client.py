"""One connection to an MQTT broker. It never connects again: after a failure, make another."""

import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from streamfilter.base.errors import UserError
from streamfilter.config.settings.mqtt import MqttSettings
from streamfilter.config.settings.service import LoginSettings
from streamfilter.service.interfaces import Headers, Message, Unavailable

TIMEOUT, KEEP_ALIVE = 15.0, 30  # seconds
NEVER = 0xFFFFFFFF  # as a session's expiry
UNACKNOWLEDGED = 50_000  # messages that the broker may send ahead
WINDOW = 100  # messages that we send ahead, unless the broker allows fewer
BACKLOG = 256 << 20  # bytes of waiting messages, past which those of QoS 0 are dropped
OVERHEAD = 500  # bytes of memory for a waiting message, beside its payload
LARGEST_PACKET = 268_435_455
PASSING = {"Server unavailable", "Server busy", "Quota exceeded", "Connection rate exceeded"}


class Delivery(NamedTuple):
    message: Message  # its key is the topic, and its stamp the time of arrival
    packet_id: int  # 0 where the broker awaits no acknowledgement
    retained: bool


class Publication(NamedTuple):
    topic: str
    payload: bytes | None
    headers: Headers | None = None  # MQTT 5's user properties


class HungUp(Unavailable):
    """The connection ended before the broker had answered for the publication at `index`."""

    index: int


class Connection:
    """A thread of paho's answers the broker, so that a long refit does not lose the connection."""

    def __init__(self, settings: MqttSettings, session: str, lasting: bool) -> None:
        """The broker keeps a `lasting` session's messages while we are away."""
        self._settings, self._v5 = settings, settings.version == 5
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._failure: Exception | None = None
        self._answers: dict[int, list[ReasonCode]] = {}  # by packet id
        self._waiting: deque[Delivery] = deque()
        self._waiting_bytes = self.dropped = 0
        self.resumed, self.limit, self._window = False, LARGEST_PACKET, WINDOW
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            session,
            None if self._v5 else not lasting,
            protocol=MQTTv5 if self._v5 else MQTTv311,
            reconnect_on_failure=False,
            manual_ack=lasting,
        )
        client.max_inflight_messages = 0
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_publish = client.on_subscribe = client.on_unsubscribe = self._on_answer
        client.on_message, client.on_socket_open = self._on_message, _send_at_once
        try:
            self._connect(lasting)
        except BaseException:
            self.close()
            raise

    def _connect(self, lasting: bool) -> None:
        client, security = self._client, self._settings.security
        options: dict[str, Any] = {}
        if self._v5:
            asked = Properties(PacketTypes.CONNECT)
            asked.SessionExpiryInterval, asked.ReceiveMaximum = NEVER * lasting, UNACKNOWLEDGED
            options = {"clean_start": not lasting, "properties": asked}
        if security.username:
            client.username_pw_set(security.username, security.password)
        if security.encrypted:
            client.tls_set_context(_tls_context(security))
        try:
            client.connect(*self._settings.address, KEEP_ALIVE, **options)
        except ssl.SSLCertVerificationError as error:
            raise UserError(
                f"the TLS handshake with the MQTT broker failed ({error.verify_message}). "
                "Check mqtt.security.ca, and that the broker's certificate names its host."
            ) from None
        except ConnectionRefusedError as error:
            raise Unavailable(str(error)) from None
        except OSError as error:
            hint = "; for a port without TLS, set mqtt.security.tls: false"
            raise Unavailable(f"{error}{hint if security.encrypted else ''}") from None
        client.loop_start()
        self._await(lambda: self._thread is not None)

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def subscribe(self, filters: Sequence[str], retained: bool = False) -> None:
        """At QoS 1: under QoS 2 the broker forgets a message before we acknowledge it."""
        options = SubscribeOptions(qos=1, retainHandling=0 if retained else 2)
        wanted: Any = [(each, options if self._v5 else 1) for each in filters]
        for each, code in zip(filters, self._answer(self._client.subscribe(wanted)), strict=True):
            if code.is_failure:
                raise UserError(f"the MQTT broker refused a subscription to {each!r} ({code}).")

    def unsubscribe(self, filters: Sequence[str]) -> None:
        self._answer(self._client.unsubscribe(list(filters)))

    def receive(self, most: int, wait: float) -> list[Delivery]:
        """Wait this long, unless there are enough already."""
        if len(self._waiting) < most:
            time.sleep(wait)
        with self._changed:
            self._check()
            return self.take(most)

    def take(self, most: int) -> list[Delivery]:
        with self._changed:
            taken = [self._waiting.popleft() for _ in range(min(most, len(self._waiting)))]
            self._waiting_bytes -= sum(OVERHEAD + len(each.message[1] or b"") for each in taken)
        return taken

    def acknowledge(self, deliveries: Iterable[Delivery]) -> None:
        for each in deliveries:
            if each.packet_id:
                self._client.ack(each.packet_id, 1)

    def publish(self, publications: Iterable[Publication], singly: bool = False) -> dict[int, str]:
        """Returns once the broker has answered for all, with its refusals by index."""
        sent: deque[tuple[int, int]] = deque()
        refused: dict[int, str] = {}

        def settle(most: int) -> None:
            while len(sent) > most:
                index, packet_id = sent.popleft()
                try:
                    [code] = self._answer((0, packet_id))
                except Unavailable as error:
                    if not self._failure:  # it is silent, which no message explains
                        raise
                    hung_up = HungUp(str(error))
                    hung_up.index = index
                    raise hung_up from None
                if code.is_failure:
                    refused[index] = str(code)

        for index, (topic, payload, headers) in enumerate(publications):
            settle(0 if singly else self._window - 1)
            properties = _user_properties(headers) if headers and self._v5 else None
            sent.append((index, self._client.publish(topic, payload, 1, False, properties).mid))
        settle(0)
        if passing := PASSING.intersection(refused.values()):
            raise Unavailable(min(passing))
        return refused

    def close(self) -> None:
        """Acknowledgements that are queued go out first."""
        self._client.disconnect()
        if self._thread:
            self._thread.join(5)

    def _answer(self, request: tuple[int, Any]) -> list[ReasonCode]:
        if (packet_id := request[1]) not in self._answers:
            self._await(lambda: packet_id in self._answers)
        return self._answers.pop(packet_id)

    def _await(self, condition: Callable[[], bool]) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._failure or condition(), TIMEOUT)
            if not condition():
                self._check()
                raise Unavailable(f"the broker did not answer within {TIMEOUT:g} s")

    def _check(self) -> None:
        if self._failure:
            raise self._failure
        if self._thread and not self._thread.is_alive():
            raise Unavailable("the client has stopped")

    def _on_connect(self, _: Client, __: Any, flags: Any, code: ReasonCode, offer: Any) -> None:
        with self._changed:
            if str(code) in PASSING:
                self._failure = Unavailable(str(code))
            elif code.is_failure:
                self._failure = UserError(
                    f"the MQTT broker refused the connection ({code}). "
                    "Check mqtt.security, mqtt.client_id and mqtt.version."
                )
            else:
                self._thread, self.resumed = threading.current_thread(), flags.session_present
                self.limit = getattr(offer, "MaximumPacketSize", self.limit)
                self._window = min(getattr(offer, "ReceiveMaximum", WINDOW), WINDOW)
            self._changed.notify_all()

    def _on_disconnect(self, _: Client, __: Any, flags: Any, code: ReasonCode, ___: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            cause = f"the broker ended the connection: {code}"
        elif self._thread:
            cause = "the connection was lost; if this recurs, look for a client with the same id"
        else:
            cause = "the broker hung up: it may want TLS, a certificate, or another mqtt.version"
        with self._changed:
            self._failure = self._failure or Unavailable(cause)
            self._changed.notify_all()

    def _on_answer(self, _: Client, __: Any, packet_id: int, codes: Any, ___: Any) -> None:
        with self._changed:
            self._answers[packet_id] = codes if isinstance(codes, list) else [codes]
            self._changed.notify_all()

    def _on_message(self, _: Client, __: Any, sent: MQTTMessage) -> None:
        named = getattr(sent.properties, "UserProperty", None)
        headers = named and [(name, text.encode()) for name, text in named]
        message = sent.topic.encode(), bytes(sent.payload) or None, int(1000 * time.time()), headers
        with self._changed:
            if not sent.qos and self._waiting_bytes > BACKLOG:
                self.dropped += 1
            else:
                self._waiting.append(Delivery(message, sent.mid if sent.qos else 0, sent.retain))
                self._waiting_bytes += OVERHEAD + len(sent.payload)


def _send_at_once(_: Client, __: Any, opened: Any) -> None:
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _user_properties(headers: Headers) -> Properties:
    properties = Properties(PacketTypes.PUBLISH)
    properties.UserProperty = [(name, (text or b"").decode()) for name, text in headers]
    return properties


def _tls_context(security: LoginSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=security.ca)
        if security.certificate:
            context.load_cert_chain(security.certificate, security.key, security.key_password or "")
    except OSError as error:
        raise UserError(
            f"mqtt.security: cannot load the certificates ({error}). "
            "Check ca, certificate, key and key_password."
        ) from None
    return context
