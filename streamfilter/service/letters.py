"""What goes around a cleaned value: where it is sent, and how a dead letter looks."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from streamfilter.service.kafka.client import (
    Causes,
    Headers,
    Message,
    MessageBatch,
    TopicPartition,
    split_bytes,
)
from streamfilter.service.kafka.topics import Topic

ORIGIN = "streamfilter.origin"
TOO_LARGE, REJECTED, BAD_HEADER = REASONS = "too_large_to_write", "rejected", "bad_header"
UNREADABLE = BAD_HEADER, "The name of a header is not UTF-8."
FRAME = 128  # bytes that Kafka adds to a message that travels alone, at the most


class Origin(NamedTuple):
    partition: int
    offset: int | None


def size(message: Message) -> int:
    key, value, _, headers = message
    total = FRAME + len(key or b"") + len(value or b"")
    for name, content in headers or ():
        total += 10 + len(name.encode()) + len(content or b"")
    return total


def forwarded(message: Message, partition: int, offset: int) -> Message:
    """For the repartition topic. Its own stamp is the present, so retention cannot overtake it."""
    key, value, stamp, headers = message
    return (
        key,
        value,
        None,
        [*(headers or ()), (ORIGIN, b"%d %d %d" % (partition, offset, stamp or 0))],
    )


def as_first_sent(message: Message, partition: int, offset: int) -> tuple[Message, int, int]:
    """Undo `forwarded`. A message that something else put there keeps the place given."""
    key, value, _, headers = message
    if headers and headers[-1][0] == ORIGIN:
        with suppress(ValueError):
            partition, offset, stamp = map(int, (headers[-1][1] or b"").split())
            message = key, value, stamp or None, headers[:-1] or None
    return message, partition, offset


def objection(topic: Topic, message: Message, now: int, rejected: Causes) -> tuple[str, str] | None:
    """Why the topic would not take the message, as a dead letter's reason and detail."""
    key, value, stamp, _ = message
    if size(message) > topic.limit:
        return TOO_LARGE, f"{topic.name} takes {topic.limit} bytes. Raise its max.message.bytes."
    if key is None and topic.compacted:
        return REJECTED, f"{topic.name} is compacted, so it takes no message without a key."
    if stamp and not topic.stamps.start <= stamp - now <= topic.stamps.stop:
        side = "after" if stamp > now else "before"
        return REJECTED, f"The time stamp is past {topic.name}'s message.timestamp.{side}.max.ms."
    if rejected and (cause := rejected.get((topic.name, key, value, stamp))):
        return REJECTED, f"{topic.name} refused it: {cause}"
    return None


def _dead_letter(
    message: Message, topic: str, origin: Origin, reason: str, detail: str, limit: int
) -> Iterator[Message]:
    """The message with the reason in its headers; in pieces, if it is over the topic's limit."""
    key, value, stamp, headers = message
    facts = {"reason": reason, "detail": detail[:500], "topic": topic, **origin._asdict()}
    notes: Headers = [
        (f"streamfilter.{name}", str(fact).encode(errors="backslashreplace"))
        for name, fact in (facts | {"timestamp": stamp}).items()
        if fact is not None
    ]
    whole = (key, value, None, [*(headers or ()), *notes])
    if size(whole) <= limit:
        yield whole
        return
    contents = {"value": value or b""}
    if size((key, None, None, whole[3])) > limit // 4:
        contents["envelope"] = msgspec.json.encode({"key": key, "headers": headers})
        key = headers = None
    for name, content in contents.items():
        pieces = split_bytes(content, limit)
        for n, piece in enumerate(pieces, 1):
            count = ("streamfilter.piece", f"{name} {n}/{len(pieces)}".encode())
            yield key, piece, None, [*(headers or ()), *notes, count]


class Mail:
    """The messages of one commit, by where they go."""

    def __init__(self, input_topic: str, dead_letters: Topic) -> None:
        self._input, self._dead_letters = input_topic, dead_letters
        self.messages: dict[TopicPartition, list[Message]] = defaultdict(list)
        self.dead: Counter[str] = Counter()  # by reason

    def set_aside(self, message: Message, origin: Origin, reason: str, detail: str) -> None:
        topic = self._dead_letters
        letter = _dead_letter(message, self._input, origin, reason, detail, topic.limit)
        tp = f"{self._input}/{origin.partition}/{origin.offset}".encode()
        for key, value, _, headers in letter:  # a compacted topic needs a key
            self.messages[topic.at(origin.partition)].append(
                (tp if key is None and topic.compacted else key, value, None, headers)
            )
        self.dead[reason] += 1

    def set_aside_unreadable(self, batch: MessageBatch, partition: int) -> None:
        for offset, message in batch.unreadable:
            self.set_aside(message, Origin(partition, offset), *UNREADABLE)
