"""The service: read, clean and commit, on whichever partitions the group gives this replica."""

import logging
import time
from collections import ChainMap
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from operator import methodcaller

import numpy as np

from streamfilter.config.settings import Settings
from streamfilter.files.model_file import load_model
from streamfilter.pipeline.messages import REASONS, MessagePipeline
from streamfilter.service import letters
from streamfilter.service.kafka import client_name, kafka_settings, topics
from streamfilter.service.kafka.client import (
    Cluster,
    Consumer,
    OutOfRange,
    Refused,
    Rejected,
    TopicDescription,
    Unavailable,
)
from streamfilter.service.kafka.membership import Membership
from streamfilter.service.kafka.router import NUMBER as ROUTER
from streamfilter.service.kafka.router import Router
from streamfilter.service.logs import REPEAT
from streamfilter.service.metrics import Metrics
from streamfilter.service.partition import Partition
from streamfilter.service.task import Context, Task

log = logging.getLogger(__name__)
BATCH, EACH = 10_000, 50  # messages that repay a batch's fixed cost: in all, and for each stream
SURVEY = 5.0  # seconds between checks that the cluster answers and the topics are the same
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
    def __init__(self, settings: Settings, cluster: Cluster) -> None:
        self._settings, self._kafka, self._cluster = settings, kafka_settings(settings), cluster
        self._model = load_model(settings.model) if settings.model else None
        self._joins_tags = MessagePipeline(settings, self._model).joins_tags
        reasons = [*REASONS, *letters.REASONS]
        self.metrics = Metrics(settings.metrics, client_name(self._kafka), reasons)
        self.metrics.ready.set_function(lambda: not self.why_not_ready())
        self._context: Context | None = None
        self._described: dict[
            str, TopicDescription
        ] = {}  # the topics, when they were last prepared
        self._failed: dict[int, Partition] = {}  # kept in case their stored state is gone
        self._tasks: dict[int, Task] = {}
        self._consumer: Consumer | None = None
        self._followed: list[Task] = []  # the tasks for which the consumer was opened
        self._pool = ThreadPoolExecutor(16, "commit")
        self.metrics.partitions.set_function(lambda: len(self._tasks) - (ROUTER in self._tasks))
        self._trouble: str | None = "starting"
        self._turned = self._assigned = time.monotonic()
        self._survey_at = self._retry_at = self._warn_at = 0.0
        self._stopping = False

    def stop(self) -> None:
        """Ask `run` to commit what it holds and return. Safe in a signal handler."""
        self._stopping = True

    def why_not_ready(self) -> str | None:
        held_up = time.monotonic() > self._turned + HELD_UP
        return self._trouble or ("a batch is held up" if held_up else None)

    def why_not_alive(self) -> str | None:
        return "the loop has stalled" if time.monotonic() > self._turned + STALL else None

    def run(self) -> None:
        """Work until stopped, through any failure of Kafka that may pass."""
        try:
            while not self._stopping:
                self._turned = time.monotonic()
                try:
                    self._turn()
                except Unavailable as error:
                    self._report(error)
                    self._close_consumer()
                    self._survey_at = 0
                    time.sleep(0.5)
            self._trouble = "stopping"
            if self._context and self._context.membership.owned() is not None:
                self._commit_after(methodcaller("finish"), self._tasks)
        finally:
            self._drop(list(self._tasks))
            self._close_consumer()
            if self._context:
                self._context.membership.leave()
            self._pool.shutdown()

    def _turn(self) -> None:
        self.metrics.streams.publish()
        context = self._survey()
        owned = context.membership.owned()
        if owned is not None:
            self._assigned = time.monotonic()
            self._rebalance(context, owned)
        elif time.monotonic() < self._assigned + REPEAT:
            self._trouble = "waiting for the consumer group"
        else:
            raise Unavailable(f"the group {self._kafka.group_id!r} does not share out partitions")
        if self._followed != list(self._tasks.values()):
            self._close_consumer()
        if owned is None or not self._tasks:
            time.sleep(0.05)
            return
        consumer = self._consumer or self._open_consumer()
        enough = max(BATCH, EACH * sum(task.streams for task in self._followed))
        try:
            batches = consumer.read(min(enough, self._kafka.batch), self._kafka.linger)
        except OutOfRange:  # a takeover finds out why, and where to go on
            self._suspend(list(self._tasks))
            self._survey_at = 0
            return
        if batches:  # they count only if their topic is still the same
            self._survey_at = 0
            if self._survey() is not context:
                return
        started = time.monotonic()
        if self._commit_after(methodcaller("step", batches, consumer), self._tasks):
            self.metrics.batch_seconds.observe(time.monotonic() - started)
        self._note_lag(consumer)

    def _survey(self) -> Context:
        """Now and then, see that the cluster answers and that each partition has its topics."""
        if self._context and time.monotonic() < self._survey_at:
            return self._context
        try:
            names = [topic.name for topic in self._context.topics.values()] if self._context else []
            described = self._cluster.describe(names) if names else {}
            if names and self._kafka.input not in described:
                topics.describe_input(self._cluster, self._kafka)
        except Refused as refusal:
            raise Unavailable(str(refusal)) from None  # a broker that starts up knows no topics
        if not self._context or described != self._described:
            self._prepare()
            self._described = described
        self._survey_at = time.monotonic() + SURVEY
        assert self._context
        return self._context

    def _prepare(self) -> bool:
        """Set up the topics. If any has changed, start the tasks again and return True."""
        old, found = self._context, topics.prepare(self._cluster, self._kafka, self._joins_tags)
        if old and found == old.topics:
            return False
        self._suspend(list(self._tasks))
        membership = old.membership if old else Membership(self._cluster)
        shared = (self._settings, self._kafka, self._model, self._cluster)
        self._context = Context(*shared, found, membership, self.metrics, {})
        self._assigned = time.monotonic()
        return True

    def _rebalance(self, context: Context, owned: set[int]) -> None:
        wanted = {number for number in owned if number < context.topics["input"].partitions}
        wanted |= {ROUTER} if "repartition" in context.topics and 0 in owned else set()
        self._failed = {n: task for n, task in self._failed.items() if n in wanted}
        if lost := sorted(self._tasks.keys() - wanted):
            log.info("gave up partitions", extra={"partitions": lost})
            self._drop(lost)
        if new := sorted(wanted - self._tasks.keys()):
            if time.monotonic() < self._retry_at:
                return
            self._take_over(context, new)
        if self._trouble and wanted == self._tasks.keys():
            log.info("ready", extra={"partitions": sorted(owned)})
            self._trouble, self._warn_at = None, 0

    def _take_over(self, context: Context, numbers: list[int]) -> None:
        self._trouble, started = "restoring state", time.monotonic()
        for n in numbers:
            self._tasks[n] = (
                Router(context, context.topics["input"].partitions)
                if n == ROUTER
                else Partition(context, n, self._failed.pop(n, None))
            )
        self._commit_after(methodcaller("restore"), self._together("fetch", numbers))
        if taken := sorted(self._tasks.keys() & set(numbers) - {ROUTER}):
            self.metrics.takeover.set(seconds := round(time.monotonic() - started, 3))
            log.info("took over partitions", extra={"partitions": taken, "seconds": seconds})

    def _commit_after(self, work: Callable[[Task], bool], numbers: Iterable[int]) -> bool:
        """Have these tasks work in turn, and commit what comes of it. False if nothing did."""
        due = []
        for number in list(numbers):
            try:
                if work(self._tasks[number]):
                    due.append(number)
            except Unavailable as error:
                self._fail(number, error)
        committed = self._together("commit", due)
        for number in committed:
            assert self._context
            self._context.rejected.pop(number, None)
        return bool(committed)

    def _together(self, method: str, numbers: list[int]) -> list[int]:
        """Call it on these tasks side by side. Drops those that fail, and returns the rest."""
        calls = [self._pool.submit(getattr(self._tasks[number], method)) for number in numbers]
        errors = dict(zip(numbers, [call.exception() for call in calls], strict=True))
        for number, error in errors.items():
            if isinstance(error, Unavailable):
                self._fail(number, error)
            elif error:
                raise error
        if rejections := {n: e for n, e in errors.items() if isinstance(e, Rejected)}:
            self._avoid(rejections)
        return [number for number in numbers if number in self._tasks]

    def _avoid(self, rejections: dict[int, Rejected]) -> None:
        """Learn a topic's new settings, or else which messages to set aside at the next try."""
        if self._prepare() or not (context := self._context):
            return
        onward = (self._kafka.output, self._kafka.topic("repartition"))
        for number, rejection in rejections.items():
            new = {m: why for m, why in rejection.causes.items() if m[0] in onward}
            if number in context.rejected and new.keys() <= context.rejected[number].keys():
                raise Refused(
                    f"Kafka refused a write ({rejection}). Check the settings of the service's "
                    "topics, and that it has the right DescribeConfigs to see them."
                )
            context.rejected.setdefault(number, {}).update(new)

    def _fail(self, number: int, error: Unavailable) -> None:
        self._suspend([number])
        self._survey_at = 0
        if not isinstance(error, Rejected):
            self._retry_at = time.monotonic() + RETRY
            self._report(error)

    def _suspend(self, numbers: list[int]) -> None:
        for number in numbers:
            if isinstance(task := self._tasks[number], Partition):
                self._failed[number] = task.latest
        self._drop(numbers)

    def _report(self, error: Unavailable) -> None:
        self._trouble = "waiting for Kafka"
        self.metrics.kafka_errors.inc()
        level = logging.DEBUG
        if time.monotonic() >= self._warn_at:
            level, self._warn_at = logging.WARNING, time.monotonic() + REPEAT
        log.log(level, self._trouble, extra={"servers": self._kafka.servers, "cause": str(error)})

    def _drop(self, numbers: list[int]) -> None:
        for number in numbers:
            self._tasks.pop(number).close()

    def _open_consumer(self) -> Consumer:
        self._consumer, self._followed = self._cluster.consumer(), list(self._tasks.values())
        self._consumer.assign(dict(ChainMap(*(task.positions for task in self._followed))))
        return self._consumer

    def _close_consumer(self) -> None:
        if self._consumer:
            self._consumer.close()
            self._consumer, self._followed = None, []
            self.metrics.lag.clear()

    def _note_lag(self, consumer: Consumer) -> None:
        control = self._kafka.topic("control")
        for task in self._tasks.values():
            for tp in task.positions:
                if tp.topic != control and (lag := consumer.lag(tp)) is not None:
                    self.metrics.lag.labels(*tp).set(lag)
