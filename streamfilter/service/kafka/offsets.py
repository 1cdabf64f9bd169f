"""Where to go on in a partition whose topic may have lost messages, or been made again."""

import logging
import re

from streamfilter.service.kafka.client import CommittedOffset, Consumer, TopicPartition
from streamfilter.service.kafka.topics import Topic

log = logging.getLogger(__name__)


def recreated(stored_id: str, topic: Topic) -> bool:
    """An id that is empty or zero is unknown."""
    return all(each.strip("0") for each in (stored_id, topic.id)) and stored_id != topic.id


def committed(consumer: Consumer, topic: Topic, partition: int) -> CommittedOffset | None:
    """The group's offset. The service notes its guarantee and the topic's id with its own."""
    found = consumer.committed(topic.at(partition))
    noted = re.search(r" ([0-9a-f]{32})", found.metadata) if found else None
    return None if noted and recreated(noted[1], topic) else found


def start(tp: TopicPartition, held: range, offset: int | None) -> tuple[int, int]:
    """The nearest to `offset` that the partition can give, and how many it deleted unread."""
    facts = tp._asdict()
    if offset is None:
        return held.start, 0
    if offset > held.stop:
        log.warning("the input is shorter than it was: reading from its start", extra=facts)
        return held.start, 0
    if offset < held.start:
        lost = {"first_offset": offset, "next_offset": held.start}
        log.warning("retention deleted input before it was read", extra=facts | lost)
    return max(offset, held.start), max(held.start - offset, 0)
