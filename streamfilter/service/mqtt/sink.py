"""What the service publishes, all under the output's prefix."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from streamfilter.base.errors import UserError
from streamfilter.config.settings.mqtt import CONTROL, DEAD_LETTER, INCIDENTS, MqttSettings
from streamfilter.service.interfaces import DeadMessage, Message, Objection, Output
from streamfilter.service.mqtt.client import Connection, HungUp, Publication
from streamfilter.service.mqtt.hang_ups import HangUps
from streamfilter.service.state_log import split_bytes

FRAME = 16  # bytes that MQTT adds to a message, at the most
LONGEST_TOPIC = 65_535
UNNAMED = "rows"  # the topic of a stream's rows, where it has no name
OWN = re.compile(f"{INCIDENTS}$|({CONTROL}|{DEAD_LETTER})/".encode())
FORBIDDEN = re.compile("[+#\x00-\x1f\x7f-\x9f\ufdd0-\ufdef\ufffe\uffff]")  # in a topic


class MqttSink:
    def __init__(self, settings: MqttSettings, connection: Connection, hang_ups: HangUps) -> None:
        self._settings, self._connection, self._hang_ups = settings, connection, hang_ups
        self._v5 = settings.version == 5
        self._limit = min(connection.limit, hang_ups.limit)
        self.incident_limit = min(self._limit // 2, 1 << 19)

    def objections(self, messages: Sequence[Message]) -> dict[int, Objection]:
        found, limit = {}, self._limit
        for n, message in enumerate(messages):
            publication = self._publication(message)
            if OWN.match(message[0] or b""):
                found[n] = "rejected", f"{publication.topic} is kept for the service's own use."
            elif len(publication.topic.encode()) > LONGEST_TOPIC:
                found[n] = "rejected", "With its prefix, the topic is too long."
            elif _size(publication) > limit:
                found[n] = "too_large_to_write", f"The broker takes at most {limit} bytes."
        return found

    def send(self, output: Output) -> None:
        """A message that the broker refuses moves to the output's dead letters."""
        messages = output.messages.get(0, [])
        if refused := self._publish([*map(self._publication, messages)]):
            output.messages[0] = [each for n, each in enumerate(messages) if n not in refused]
            for n, cause in refused.items():
                objection = "rejected", f"The broker refused it: {cause}."
                output.dead.append(DeadMessage(messages[n], 0, None, objection))
        own = [piece for dead in output.dead for piece in self._dead_letter(dead)]
        own += [Publication(self._settings.topic(INCIDENTS), m[1]) for m in output.incidents]
        own += [self._publication(reply, CONTROL) for reply in output.replies]
        for n, cause in self._publish(own).items():
            raise UserError(
                f"the MQTT broker refused a message on {own[n].topic!r} ({cause}). "
                f"Let the service write to {self._settings.topic('#')}."
            )
        self._hang_ups.note_success()

    def _publish(self, publications: list[Publication]) -> dict[int, str]:
        hang_ups, sizes = self._hang_ups, [*map(_size, publications)]
        try:
            refused = self._connection.publish(publications, hang_ups.singly)
        except HungUp as error:
            hang_ups.note_taken(max(sizes[: error.index], default=0))
            hang_ups.note_failure(publications[error.index].topic, sizes[error.index])
            raise
        hang_ups.note_taken(max(sizes, default=0))
        return refused

    def _publication(self, message: Message, *levels: str) -> Publication:
        """The key of a row is its stream's name, which may hold what a topic cannot."""
        key, value, _, headers = message
        name = FORBIDDEN.sub(lambda found: quote(found[0]), (key or b"").decode(errors="replace"))
        return Publication(self._settings.topic(*levels, name or UNNAMED), value, headers)

    def _dead_letter(self, dead: DeadMessage) -> Iterator[Publication]:
        """In pieces, if it is over the broker's limit."""
        (reason, detail), limit = dead.objection, self._limit
        topic, value, headers = self._publication(dead.message, DEAD_LETTER, reason)
        room = min(limit // 4, LONGEST_TOPIC)
        topic = topic.encode()[:room].decode(errors="ignore")
        told = "streamfilter.detail", ascii(detail)[1:-1][: min(limit // 8, 500)].encode()
        whole = Publication(topic, value, [*(headers or ()), told] if self._v5 else None)
        if _size(whole) <= limit:
            yield whole
            return
        pieces = split_bytes(value or b"", limit) or [b""]
        for n, piece in enumerate(pieces, 1):
            count = "streamfilter.piece", b"value %d/%d" % (n, len(pieces))
            yield Publication(topic, piece, [told, count] if self._v5 else None)


def _size(publication: Publication) -> int:
    topic, payload, headers = publication
    named = sum(5 + len(name.encode()) + len(text or b"") for name, text in headers or ())
    return FRAME + len(topic.encode()) + len(payload or b"") + named
