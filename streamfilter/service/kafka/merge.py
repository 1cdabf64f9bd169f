"""The messages of several partitions, put in the order of their event times."""

from collections.abc import Collection, Hashable, Iterable
from typing import Generic, TypeVar

import numpy as np

from streamfilter.base.arrays import Floats

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
FULL = 20_000  # messages of one partition that may wait for the others
WAIT = 1.0  # seconds for which a partition that has nothing to read holds back the others


class _Queue(Generic[T]):
    def __init__(self, now: float) -> None:
        self.items: list[T] = []
        self.times, self.arrivals = np.empty(0), np.empty(0)
        self.heard = now

    def ranks(self) -> Floats:
        """Times that never fall. The median of three keeps a wrong stamp from blocking the rest."""
        padded = np.concatenate([[-np.inf], self.times, self.times[-1:]])
        medians = np.sort([padded[:-2], padded[1:-1], padded[2:]], axis=0)[1]
        return np.maximum.accumulate(medians) if self.items else self.times


class Merge(Generic[K, T]):
    """Keeps each partition's own order, and waits for those that are behind."""

    def __init__(self, partitions: Iterable[K], now: float) -> None:
        self._queues: dict[K, _Queue[T]] = {partition: _Queue(now) for partition in partitions}

    def add(self, partition: K, items: Iterable[T], times: Floats, now: float) -> None:
        """An item with NaN for a time goes with the one before it."""
        queue = self._queues[partition]
        queue.items += items
        queue.times = np.append(queue.times, np.where(np.isnan(times), -np.inf, times))
        queue.arrivals = np.append(queue.arrivals, np.full(len(times), now))
        queue.heard = now

    def waiting(self, partition: K) -> list[T]:
        return self._queues[partition].items

    def release(self, behind: Collection[K], now: float) -> list[T]:
        """The items that nothing earlier can follow. Partitions in `behind` have more to read."""
        ranks = {name: queue.ranks() for name, queue in self._queues.items() if queue.items}
        if not ranks:
            return []

        def reached(partitions: Iterable[K]) -> float:
            """The time that all have come to. A last stamp has no successor to vouch for it."""
            ends = (ranks[p][-2] if len(ranks.get(p, ())) > 1 else -np.inf for p in partitions)
            return min(ends, default=np.inf)

        lively = [name for name, queue in self._queues.items() if now - queue.heard < WAIT]
        overdue = max(
            rank[self._queues[name].arrivals <= now - WAIT].max(initial=-np.inf)
            for name, rank in ranks.items()
        )
        horizon = min(reached(behind), max(reached(lively), overdue))
        items, order = [], []
        for name, rank in ranks.items():
            queue, due = self._queues[name], int(np.searchsorted(rank, horizon, "right"))
            items += queue.items[:due]
            order.append(rank[:due])
            del queue.items[:due]
            queue.times, queue.arrivals = queue.times[due:], queue.arrivals[due:]
        return [items[i] for i in np.concatenate(order).argsort(kind="stable").tolist()]
