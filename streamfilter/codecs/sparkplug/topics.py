"""A message's kind and sender, which only its MQTT topic tells."""

import re
from functools import lru_cache
from typing import NamedTuple

from streamfilter.codecs.cells import label
from streamfilter.codecs.editing import Unreadable

LONGEST = 2000
TOPIC = re.compile(
    r"(?:^|/)spBv1\.0/(?:STATE/|([^/]+)/([ND](?:BIRTH|DATA|DEATH|CMD))/([^/]+)(/[^/]+)?$)"
)


class Topic(NamedTuple):
    kind: str
    node: str  # after its group
    stream: str  # the node, and any device


def topic_of(key: bytes | None) -> Topic:
    if not key or len(key) > LONGEST or not (topic := _parsed(key)):
        detail = "its key is not a Sparkplug topic, such as spBv1.0/group/NDATA/node"
        raise Unreadable("malformed", detail)
    return topic


@lru_cache(maxsize=20_000)
def _parsed(key: bytes) -> Topic | None:
    if not (match := TOPIC.search(label(key))):
        return None
    group, kind, node, device = match.groups("")
    return Topic(kind or "STATE", f"{group}/{node}", f"{group}/{node}{device}")
