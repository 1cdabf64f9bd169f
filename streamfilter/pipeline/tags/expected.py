"""Which tags the next row of a slow stream still lacks, so that a full row need not wait."""

from collections.abc import Iterable

from msgspec import Struct

SLOW = 60.0  # the shortest period, in seconds, at which waiting for late readings costs much
AWAITED, REMEMBERED = 100, 10_000  # periods for which a silent tag is awaited, and remembered
DISTRUST = 100  # rows that wait in full after a reading came late, twice or out of order


class Expected(Struct):
    tags: dict[str, tuple[float, float]] = {}  # each one's last row and shortest interval, or 0
    awaited: dict[str, None] = {}
    start: float = 0.0  # of the next row
    distrust: int = 2  # rows

    def add_row(self, start: float, tags: Iterable[str], period: float, on_change: bool) -> None:
        """Note a closed row. A source that reports by exception may send any tag in any row."""
        for tag in tags:
            last, interval = self.tags.get(tag, (start, 0.0))
            self.tags[tag] = start, min(interval or start - last, start - last)
        self.start, self.distrust, self.awaited = start + period, max(self.distrust - 1, 0), {}
        for tag, (last, interval) in list(self.tags.items()):
            overdue = (self.start - last - interval) / period
            if abs(self.start - last) > REMEMBERED * period:
                del self.tags[tag]
            elif on_change or -0.5 <= overdue <= AWAITED:
                self.awaited[tag] = None

    def is_complete(self, start: float, period: float) -> bool:
        return not self.awaited and not self.distrust and abs(start - self.start) <= period / 2
