"""This replica's membership of the consumer group."""

import logging
import threading
from contextlib import closing

from streamfilter.service.interfaces import Unavailable
from streamfilter.service.kafka.client import Cluster, GroupMember, Offsets, Refused

log = logging.getLogger(__name__)


class Membership:
    """Answers the group from a thread of its own, so that a long refit causes no rebalance."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._member: GroupMember | None = None
        self._owned: set[int] | None = None
        self._failure: Exception | None = None
        self._turn = threading.Lock()  # a client serves one thread at a time
        self._leaving, self._rejoining = threading.Event(), False
        self._thread = threading.Thread(target=self._attend, name="membership", daemon=True)
        self._thread.start()

    def owned(self) -> set[int] | None:
        """This replica's partitions, or None while the group shares them out."""
        failure, self._failure = self._failure, None
        if failure:
            raise failure
        return self._owned

    def commit(self, offsets: Offsets) -> None:
        with self._turn:
            if not self._member:
                raise Unavailable("this replica has left its group")
            self._member.commit(offsets)

    def rejoin(self) -> None:
        """Join as a new member, which sees the input as it is now."""
        self._rejoining = True

    def leave(self) -> None:
        self._leaving.set()
        self._thread.join(10)

    def _attend(self) -> None:
        while not self._leaving.is_set():
            try:
                with closing(self._cluster.member()) as member:
                    self._stay(member)
            except Unavailable as error:
                log.debug("lost the group", extra={"cause": str(error)})
            except Refused as refusal:
                self._failure = Refused(f"kafka.group: {refusal}")
            except Exception as error:
                self._failure = error
            self._leaving.wait(1)

    def _stay(self, member: GroupMember) -> None:
        self._member, self._rejoining = member, False
        try:
            while not (self._rejoining or self._leaving.wait(0 if self._owned is None else 0.1)):
                with self._turn:
                    self._owned = member.poll(0 if self._owned is not None else 0.05)
        finally:
            with self._turn:
                self._member = self._owned = None
