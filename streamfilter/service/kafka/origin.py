"""Where a message first came from, carried in its headers through the repartition topic."""

from contextlib import suppress

from streamfilter.service.interfaces import Message

ORIGIN, TOPIC, KEY = "streamfilter.origin", "streamfilter.topic", "streamfilter.key"


def forwarded(message: Message, partition: int, offset: int) -> Message:
    """Its own stamp is the present, so that retention cannot overtake it."""
    key, value, stamp, headers = message
    origin = ORIGIN, b"%d %d %d" % (partition, offset, stamp or 0)
    return key, value, None, [*(headers or ()), origin]


def as_first_sent(message: Message, partition: int, offset: int) -> tuple[Message, int, int]:
    """Undo `forwarded`. A message that something else put there keeps the origin given."""
    key, value, _, headers = message
    if headers and headers[-1][0] == ORIGIN:
        with suppress(ValueError):
            partition, offset, stamp = map(int, (headers[-1][1] or b"").split())
            message = key, value, stamp or None, headers[:-1] or None
    return message, partition, offset


def with_topic(message: Message, topic: str) -> Message:
    """Among several inputs, a message names its own, from here to the output."""
    return *message[:3], [*(message[3] or ()), (TOPIC, topic.encode())]


def keyed_by_topic(message: Message) -> Message:
    """Equal keys in two topics are two streams: the pipeline sees `topic/key`, or `topic`."""
    key, value, stamp, headers = message
    if not (headers and headers[-1][0] == TOPIC):
        return message
    name = (headers[-1][1] or b"") + (b"/" + key if key else b"")
    return name, value, stamp, [*headers, (KEY, key)]


def with_own_key(message: Message) -> Message:
    """Undo `keyed_by_topic`."""
    _, value, stamp, headers = message
    if headers and headers[-1][0] == KEY:
        return headers[-1][1], value, stamp, headers[:-1]
    return message
