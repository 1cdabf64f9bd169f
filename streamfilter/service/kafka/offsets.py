"""Where to go on in a partition whose topic may have lost messages, or been made again."""

import logging
import re
from typing import NamedTuple

from streamfilter.service.kafka.client import CommittedOffset, Consumer, TopicPartition
from streamfilter.service.kafka.topics import Topic

log = logging.getLogger(__name__)


class Start(NamedTuple):
    offset: int
    skipped: int  # offsets that were deleted unread


def recreated(stored_id: str, topic: Topic) -> bool:
    """An id that is empty or zero is unknown."""
    return all(each.strip("0") for each in (stored_id, topic.id)) and stored_id != topic.id


def committed(consumer: Consumer, topic: Topic, partition: int) -> CommittedOffset | None:
    """The group's offset. The service notes its guarantee and the topic's id with its own."""
    found = consumer.committed(topic.at(partition))
    noted = re.search(r" ([0-9a-f]{32})", found.metadata) if found else None
    return None if noted and recreated(noted[1], topic) else found


def start(tp: TopicPartition, span: range, offset: int | None) -> Start:
    """The nearest to `offset` that the partition can give, with a warning if that is another."""
    facts = tp._asdict()
    if offset is None:
        return Start(span.start, 0)
    if offset > span.stop:
        log.warning("the input is shorter than it was: reading from its start", extra=facts)
        return Start(span.start, 0)
    if offset < span.start:
        lost = {"first_offset": offset, "next_offset": span.start}
        log.warning("retention deleted input before it was read", extra=facts | lost)
    return Start(max(offset, span.start), max(span.start - offset, 0))
