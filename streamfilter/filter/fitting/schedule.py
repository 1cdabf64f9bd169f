"""When to refit: often while the stream is young or refits help, and seldom once they do not."""

import msgspec

from streamfilter.config.settings.filter import RefitSettings

WARM_UP = 150
GLANCE = 50  # the fewest records between refits, or between looks at the stream
BRISK, SLOWEST = 500, 16_000  # records between refits
WORTHWHILE = 0.1  # of the forecast error; any fit gains a little on rows that it has seen
YOUNG_EVENT = 500  # records; an older event is adopted as the new normal


class Schedule(msgspec.Struct):
    """Times are counted in records."""

    due: int = WARM_UP  # the next look
    tried: int = 0
    accepted: int = 0
    pace: int = BRISK
    owed: bool = False  # the last refit fell in a young event, and left the alarms' baseline alone
    joined: int = 0  # when the newest sensor was first fitted

    def wants_refit(self, now: int, event_age: int, settings: RefitSettings) -> bool:
        settled = self.owed and not event_age
        return settled or event_age >= YOUNG_EVENT or now >= self._next_refit(settings)

    def note(self, now: int, accepted: bool, gain: float, event_age: int) -> None:
        self.tried, self.owed = now, 0 < event_age < YOUNG_EVENT
        if accepted:
            self.accepted = now
        if gain > WORTHWHILE or event_age:
            self.pace = max(min(self.pace // 2, 4 * BRISK), BRISK, min(now // 16, 4 * BRISK))
        elif now > 6 * self.pace:
            self.pace = min(2 * self.pace, SLOWEST)

    def plan(self, now: int, settings: RefitSettings) -> None:
        wait = self._next_refit(settings) - now
        self.due = now + (min(wait, 4 * GLANCE) if wait > 0 and not self.owed else GLANCE)

    def _next_refit(self, settings: RefitSettings) -> int:
        growth = min(self.tried // 3, max(self.tried - self.joined, 0) + WARM_UP // 2)
        return self.tried + (settings.every or max(min(growth, self.pace), GLANCE))
