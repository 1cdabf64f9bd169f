"""When each tag is due, in rows, as learned from the intervals between its readings."""

from collections.abc import Iterable

from msgspec import Struct

REMEMBERED = 8  # intervals


class History(Struct, array_like=True):
    row: int  # of the last reading, real or imputed
    real: int
    intervals: list[int]

    def usual(self) -> int:
        """The longest recent interval, short of those that are long enough to hide a gap.

        A tag with no steady interval gets twice its longest.
        """
        ordered = sorted(self.intervals) or [1]
        short, most = ordered[len(ordered) // 4], ordered[len(ordered) * 5 // 8]
        if short > 1 and most > 1.25 * short + 1:
            return 2 * ordered[-1]
        return min(ordered[-1], short * 3 // 2)


class Intervals(Struct):
    row: int = 0
    habits: dict[str, History] = {}

    def advance(self, tags: Iterable[str]) -> None:
        """Start the next row, in which these tags have readings."""
        row = self.row = self.row + 1
        for tag in tags:
            if history := self.habits.get(tag):
                history.intervals.append(row - history.real)
                del history.intervals[:-REMEMBERED]
                history.row = history.real = row
            else:
                self.habits[tag] = History(row, row, [])

    def missed(self, tag: str) -> bool:
        """Whether an absent tag was due in this row. If so, it is next due an interval later."""
        history = self.habits.get(tag)
        if history is None or self.row - history.row < history.usual():
            return False
        history.row = self.row
        return True

    def silence(self, tag: str) -> int:
        return self.row - self.habits[tag].real

    def is_regular(self, tag: str) -> bool:
        """Whether a tag has come often enough for its absence to be worth a message."""
        return len(self.habits[tag].intervals) >= 2
