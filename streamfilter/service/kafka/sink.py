"""The output, dead-letter, incidents and control topics, as one partition writes to them."""

import time
from collections.abc import Iterator, Sequence

import msgspec

from streamfilter.service.interfaces import DeadMessage, Message, Objection, Output
from streamfilter.service.kafka.origin import TOPIC, with_own_key
from streamfilter.service.kafka.topics import Topic
from streamfilter.service.kafka.transaction import Context, Transaction
from streamfilter.service.state_log import split_bytes

FRAME = 128  # bytes that Kafka adds to a message that travels alone, at the most


class KafkaSink:
    def __init__(self, context: Context, transaction: Transaction, role: str, number: int) -> None:
        """`role` is that of the topic for the output's messages."""
        self._topics, self._topic = context.topics, context.topics[role]
        self._transaction, self._number = transaction, number
        self.incident_limit = context.topics["incidents"].limit // 2
        self._input = None if context.settings.several_inputs else context.inputs[0].name
        self._keyed_by_topic = context.keyed_by_topic and role == "output"

    def objections(self, messages: Sequence[Message]) -> dict[int, Objection]:
        topic, rejected, found = self._topic, self._transaction.rejected, {}
        name, limit, now = topic.name, topic.limit, int(1000 * time.time())
        earliest, latest = now + topic.stamps.start, now + topic.stamps.stop
        for n, message in enumerate(self._keyed(messages)):
            if _size(message) > limit:
                found[n] = (
                    "too_large_to_write",
                    f"{name} takes {limit} bytes. Raise its max.message.bytes.",
                )
            elif message[0] is None and topic.compacted:
                found[n] = "rejected", f"{name} is compacted, so it takes no message without a key."
            elif (stamp := message[2]) and not earliest <= stamp <= latest:
                setting = f"message.timestamp.{'after' if stamp > now else 'before'}.max.ms"
                found[n] = "rejected", f"The time stamp is past {name}'s {setting}."
            elif rejected and (cause := rejected.get(message[:3])):
                found[n] = "rejected", f"{name} refused it: {cause}"
        return found

    def send(self, output: Output) -> None:
        transaction, dead_letters = self._transaction, self._topics["dead_letter"]
        transaction.begin()
        for partition, messages in output.messages.items():
            transaction.send_rejectable(self._topic.at(partition), self._keyed(messages))
        for dead in output.dead:
            dead = dead._replace(message=with_own_key(dead.message))
            pieces = list(_dead_letter(dead, self._input, dead_letters))
            transaction.send(dead_letters.at(dead.partition), pieces)
        transaction.send(self._topics["incidents"].at(self._number), output.incidents)
        transaction.send(self._topics["control"].at(self._number), output.replies)

    def _keyed(self, messages: Sequence[Message]) -> Sequence[Message]:
        return [*map(with_own_key, messages)] if self._keyed_by_topic else messages


def _size(message: Message) -> int:
    key, value, _, headers = message
    total = FRAME + len(key or b"") + len(value or b"")
    for name, content in headers or ():
        total += 10 + len(name.encode()) + len(content or b"")
    return total


def _dead_letter(dead: DeadMessage, source: str | None, topic: Topic) -> Iterator[Message]:
    """The message with the reason in its headers; in pieces, if it is over the topic's limit."""
    (key, value, stamp, headers), partition, offset, (reason, detail) = dead
    if source is None and headers and headers[-1][0] == TOPIC:  # one of several
        source, headers = (headers[-1][1] or b"").decode(errors="replace"), headers[:-1]
    facts = {"reason": reason, "detail": detail[:500], "topic": source, "partition": partition}
    added = [
        (f"streamfilter.{name}", str(fact).encode(errors="backslashreplace"))
        for name, fact in (facts | {"offset": offset, "timestamp": stamp}).items()
        if fact is not None
    ]
    no_key = f"{source}/{partition}/{offset}".encode() if topic.compacted else None
    whole = (no_key if key is None else key, value, None, [*(headers or ()), *added])
    if _size(whole) <= topic.limit:
        yield whole
        return
    contents, piece_key = {"value": value or b""}, whole[0]
    if _size((key, None, None, whole[3])) > topic.limit // 4:
        contents["envelope"] = msgspec.json.encode({"key": key, "headers": headers})
        piece_key, headers = no_key, None
    for name, content in contents.items():
        pieces = split_bytes(content, topic.limit)
        for n, piece in enumerate(pieces, 1):
            count = ("streamfilter.piece", f"{name} {n}/{len(pieces)}".encode())
            yield piece_key, piece, None, [*(headers or ()), *added, count]
