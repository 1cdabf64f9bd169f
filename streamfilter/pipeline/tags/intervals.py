"""When each tag is due, in rows, as learned from its own habit."""

from collections.abc import Iterable

from msgspec import Struct

REMEMBERED = 8  # intervals


class Habit(Struct, array_like=True):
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
    habits: dict[str, Habit] = {}

    def advance(self, tags: Iterable[str]) -> None:
        """Start the next row, in which these tags have readings."""
        row = self.row = self.row + 1
        for tag in tags:
            if habit := self.habits.get(tag):
                habit.intervals.append(row - habit.real)
                del habit.intervals[:-REMEMBERED]
                habit.row = habit.real = row
            else:
                self.habits[tag] = Habit(row, row, [])

    def missed(self, tag: str) -> bool:
        """Whether an absent tag was due in this row. If so, it is next due an interval later."""
        habit = self.habits.get(tag)
        if habit is None or self.row - habit.row < habit.usual():
            return False
        habit.row = self.row
        return True

    def is_regular(self, tag: str) -> bool:
        """Whether a tag has come often enough for its absence to be worth a message."""
        return len(self.habits[tag].intervals) >= 2
