"""A broker that states no limit on size hangs up on a message that is over it."""

import logging

from streamfilter.base.errors import UserError
from streamfilter.service.mqtt.client import LARGEST_PACKET

log = logging.getLogger(__name__)
TRIES = 2  # of one message, sent alone, before it is taken for the cause
SMALLEST_LIMIT = 200  # bytes


class HangUps:
    """Learns that limit, over several connections, so that no message blocks the rest."""

    def __init__(self) -> None:
        self.limit, self.singly = LARGEST_PACKET, False
        self._largest = self._tries = 0
        self._suspect: tuple[str, int] | None = None

    def note_taken(self, size: int) -> None:
        self._largest = max(self._largest, size)

    def note_success(self) -> None:
        self.singly, self._suspect = False, None

    def note_failure(self, topic: str, size: int) -> None:
        """The connection ended while this was the oldest message with no answer."""
        suspect = (topic, size) if self.singly else None
        self._tries = self._tries + 1 if suspect and suspect == self._suspect else 1
        self._suspect, self.singly = suspect, True
        if self._tries < TRIES:
            return
        if size <= max(self._largest, SMALLEST_LIMIT):
            raise UserError(
                f"the MQTT broker hangs up on a message to {topic!r}. "
                "See its log, and check the service's right to write there."
            )
        self.limit = size - 1
        log.warning("the broker hangs up on large messages", extra={"bytes": size})
