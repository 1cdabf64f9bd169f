"""Where to go on in a partition whose topic may have lost messages, or been made again."""

import logging
import re
from typing import NamedTuple

from streamfilter.service.kafka.topics import Topic
from streamfilter.service.kafka.transport import Bookmark, Place, Reader

log = logging.getLogger(__name__)


class Start(NamedTuple):
    offset: int
    skipped: int  # offsets that were deleted unread


def recreated(stored_id: str, topic: Topic) -> bool:
    """An id that is empty or zero is unknown."""
    return all(each.strip("0") for each in (stored_id, topic.id)) and stored_id != topic.id


def committed(reader: Reader, topic: Topic, partition: int) -> Bookmark | None:
    """The group's offset. The service notes its guarantee and the topic's id with its own."""
    found = reader.bookmark(topic.at(partition))
    noted = re.search(r" ([0-9a-f]{32})", found.note) if found else None
    return None if noted and recreated(noted[1], topic) else found


def start(place: Place, span: range, offset: int | None) -> Start:
    """The nearest to `offset` that the partition can give, with a warning if that is another."""
    facts = place._asdict()
    if offset is None:
        return Start(span.start, 0)
    if offset > span.stop:
        log.warning("the input is shorter than it was: reading from its start", extra=facts)
        return Start(span.start, 0)
    if offset < span.start:
        lost = {"first_offset": offset, "next_offset": span.start}
        log.warning("retention deleted input before it was read", extra=facts | lost)
    return Start(max(offset, span.start), max(span.start - offset, 0))
