"""The service: read, clean and commit, on whichever partitions the transport gives this replica."""

import logging
import time
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from streamfilter.config.settings import Settings
from streamfilter.files.model_file import load_model
from streamfilter.pipeline.messages import MessagePipeline
from streamfilter.service.interfaces import Restart, Transport, Unavailable
from streamfilter.service.logs import REPEAT
from streamfilter.service.metrics import Metrics
from streamfilter.service.partition import Partition

log = logging.getLogger(__name__)
BATCH, EACH = 10_000, 50  # messages that repay a batch's fixed cost: in all, and for each stream
RETRY = 1.5  # seconds after a failure: enough for a heartbeat to tell that a partition has moved
HELD_UP = 10.0  # seconds without a turn, after which the replica is not ready
STALL = 600.0  # seconds without a turn, after which the process counts as hung


def warm_up() -> None:
    """Load or compile the kernels before joining the group, so that no partition waits for that."""
    rows = np.random.default_rng(0).normal(size=(300, 3)).tolist()
    values = [b'{"a": %f, "b": %f, "c": %f}' % tuple(row) for row in rows]
    pipeline = MessagePipeline(Settings())
    for _ in range(2):  # known fields take another path than new ones
        pipeline.process([None] * len(values), values, values)


class Service:
    def __init__(self, settings: Settings, transport: Transport, metrics: Metrics) -> None:
        self._settings, self._transport, self._metrics = settings, transport, metrics
        self._model = load_model(settings.model) if settings.model else None
        MessagePipeline(settings, self._model)  # so that a mistake in them shows at once
        self._partitions: dict[int, Partition] = {}
        self._failed: dict[int, Partition] = {}  # kept in case their stored state is gone
        self._held_up: set[int] = set()  # by a registry, and so not ready until they next commit
        self._pool = ThreadPoolExecutor(16, "commit")
        self._trouble: str | None = "starting"
        self._turned, self._retry_at, self._warn_at = time.monotonic(), 0.0, 0.0
        self._assigned = self._stopping = False
        metrics.ready.set_function(lambda: not self.why_not_ready())
        metrics.partitions.set_function(lambda: len(self._partitions))

    def stop(self) -> None:
        """Ask `run` to commit what it holds and return. Safe in a signal handler."""
        self._stopping = True

    def why_not_ready(self) -> str | None:
        held_up = time.monotonic() > self._turned + HELD_UP
        return self._trouble or ("a batch is held up" if held_up else None)

    def why_not_alive(self) -> str | None:
        return "the loop has stalled" if time.monotonic() > self._turned + STALL else None

    def run(self) -> None:
        """Work until stopped, through any failure of the transport that may pass."""
        try:
            while not self._stopping:
                self._turned = time.monotonic()
                try:
                    self._turn()
                except Restart:
                    self._suspend(self._partitions)
                except Unavailable as error:
                    self._report(error)
                    time.sleep(RETRY)
            self._trouble = "stopping"
            if self._assigned:
                self._commit_after(Partition.finish, self._partitions)
        finally:
            self._drop(self._partitions)
            self._transport.close()
            self._pool.shutdown()

    def _turn(self) -> None:
        self._metrics.streams.publish()
        owned = self._transport.assignment()
        self._assigned = owned is not None
        if owned is None:
            self._trouble = "waiting for the consumer group"
        else:
            self._rebalance(owned)
        if owned is None or not self._partitions:
            time.sleep(0.05)
            return
        self._transport.poll(max(BATCH, EACH * sum(p.streams for p in self._partitions.values())))
        started = time.monotonic()
        if self._commit_after(Partition.step, self._partitions):
            self._metrics.batch_seconds.observe(time.monotonic() - started)

    def _rebalance(self, owned: Collection[int]) -> None:
        self._failed = {n: partition for n, partition in self._failed.items() if n in owned}
        if lost := sorted(self._partitions.keys() - owned):
            log.info("gave up partitions", extra={"partitions": lost})
            self._drop(lost)
        if (new := sorted(owned - self._partitions.keys())) and time.monotonic() >= self._retry_at:
            self._take_over(new)
        self._held_up.intersection_update(owned)
        if self._trouble and len(owned) == len(self._partitions) and not self._held_up:
            log.info("ready", extra={"partitions": sorted(owned)})
            self._trouble, self._warn_at = None, 0

    def _take_over(self, numbers: list[int]) -> None:
        self._trouble = self._trouble if self._held_up else "restoring state"
        started = time.monotonic()
        for n in numbers:
            shared = self._settings, self._model, self._transport, self._metrics
            self._partitions[n] = Partition(n, *shared, self._failed.pop(n, None))
        self._commit_after(Partition.restore, self._together(Partition.fetch, numbers))
        if taken := sorted(self._partitions.keys() & numbers):
            self._metrics.takeover.set(seconds := round(time.monotonic() - started, 3))
            level = logging.DEBUG if self._held_up.issuperset(taken) else logging.INFO
            log.log(level, "took over partitions", extra={"partitions": taken, "seconds": seconds})

    def _commit_after(self, work: Callable[[Partition], bool], numbers: Iterable[int]) -> bool:
        """Have these partitions work in turn, and commit what comes of it. False if nothing did."""
        due = []
        for number in list(numbers):
            try:
                if work(self._partitions[number]):
                    due.append(number)
            except Unavailable as error:
                self._fail(number, error)
        done = self._together(Partition.commit, due)
        self._held_up.difference_update(done)
        return bool(done)

    def _together(self, work: Callable[[Partition], None], numbers: list[int]) -> list[int]:
        """Have these partitions work side by side. Drops those that fail, and returns the rest."""
        calls = [self._pool.submit(work, self._partitions[number]) for number in numbers]
        for number, error in zip(numbers, [call.exception() for call in calls], strict=True):
            if isinstance(error, Unavailable):
                self._fail(number, error)
            elif error:
                raise error
        return [number for number in numbers if number in self._partitions]

    def _fail(self, number: int, error: Unavailable) -> None:
        self._suspend([number])
        if error.awaited:
            self._held_up.add(number)
        if not isinstance(error, Restart):
            self._retry_at = time.monotonic() + RETRY
            self._report(error)

    def _report(self, error: Unavailable) -> None:
        self._trouble = f"waiting for {error.awaited or self._transport.name}"
        self._metrics.kafka_errors.inc()
        level = logging.DEBUG
        if time.monotonic() >= self._warn_at:
            level, self._warn_at = logging.WARNING, time.monotonic() + REPEAT
        facts = {"servers": self._transport.address, "cause": str(error)}
        log.log(level, self._trouble, extra=facts)

    def _suspend(self, numbers: Collection[int]) -> None:
        self._failed |= {number: self._partitions[number].latest for number in numbers}
        self._drop(numbers)

    def _drop(self, numbers: Iterable[int]) -> None:
        for number in list(numbers):
            self._partitions.pop(number).close()
