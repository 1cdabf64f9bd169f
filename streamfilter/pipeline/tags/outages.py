"""The periods in which a whole stream of tags sent nothing, for `output.fill`."""

from collections.abc import Iterator

from msgspec import Struct

from streamfilter.codecs.gateways.grades import Grade
from streamfilter.codecs.gateways.mapping import Reading
from streamfilter.codecs.stamps import restamped

MOST_ROWS, MOST_READINGS = 10_000, 200_000  # that are filled in one outage
EARNED = (
    10  # rows that may be filled for each real one, so that wild stamps cannot flood the output
)


class Outages(Struct):
    last: float | None = None  # the time of the latest row
    allowed: int = MOST_ROWS

    def before(self, row: list[Reading], period: float, width: int) -> Iterator[Reading]:
        """For each period missed since the last row, a blank reading that has its stamp."""
        first, message = row[0], min(reading.message for reading in row)
        assert first.time is not None
        last, self.last = self.last, first.time
        missed = 0 if last is None else round((first.time - last) / period) - 1
        missed = max(min(missed, self.allowed, MOST_READINGS // max(width, 1)), 0)
        self.allowed = min(self.allowed - missed + EARNED, MOST_ROWS)
        for number in range(1, missed + 1):
            time = round((last or 0) + number * period, 6)
            stamp = restamped(first.stamp, first.time, time)
            yield Reading("", None, stamp, time, Grade.GOOD, message=message)
