"""Tell sensors from the other fields of a stream, by name and by what they have held so far."""

import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from itertools import filterfalse
from typing import Any

from streamfilter.codecs.cells import LONGEST_NAME, is_blank, is_reading
from streamfilter.config.settings import Settings
from streamfilter.config.settings.input import MOST_SENSORS

AFTER_TEXT = 20  # numbers in a row that make a sensor of a field that has held text
RECURRENCES = 3  # numbers that make a sensor of a field that was not in the first record
CODE = re.compile(r"0\d+")  # such as 007

BY_NAME = {  # matched against a name's last part, in snake case
    "time": re.compile(
        r"time|t_?stamp|ts|date|date_?time|epoch|(.*_)?time_?stamp(_.*)?|.*_(ts|date)"
        r"|(event|unix|epoch|utc|local|source|server|sample)_time(_.*)?|time_(s|ms|us|ns|utc)"
        r"|(created|updated|received|recorded|measured|sent)_at"
    ),
    "calendar": re.compile(r"year|month|week|day|weekday|hour|minute|second"),
    "identifier": re.compile(
        r"(.*_)?(id|uuid|serial|seq|sequence)|(serial|sequence|seq|batch|lot|order)_(no|num|number)"
        r"|unnamed_\d+|index|idx|row|key|unit|batch|lot|version|"
    ),
    "label": re.compile(r"(.*_)?(label|status|code)|class|anomaly|error|quality(_\d+)?"),
}
ASIDES = re.compile(r"(^|\.)(errors?|meta|metadata|quality(_\d+)?)\.", re.IGNORECASE)


def kind_by_name(name: str, settings: Settings) -> str | None:
    """What a field is, where its name or the settings show that it is no sensor."""
    wanted = settings.input
    if name == wanted.stream:
        return "stream"
    if name in settings.maintenance:
        return "maintenance"
    if name == wanted.time:
        return "time"
    last = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name[-LONGEST_NAME:].rpartition(".")[2])
    last = re.sub(r"\W+", "_", last).strip("_").lower()
    kind = next((kind for kind, pattern in BY_NAME.items() if pattern.fullmatch(last)), None)
    if kind == "identifier" and not last and name.strip():  # such as "Temp." or "%"
        kind = None
    if _matches(name, wanted.ignore) or len(name) > LONGEST_NAME:
        return kind or "ignored"
    if _matches(name, wanted.sensors) or name in settings.sensors:
        return None
    # A pattern overrules a name only by spelling its end: `*_code` does, and `*` or `TT*` not.
    if not wanted.sensors and _matches(name, (p for p in settings.sensors if p[-1:] != "*")):
        return None
    if ASIDES.search(name) or name.startswith(f"{settings.output.field}."):
        return "label"
    return kind or ("ignored" if wanted.sensors else None)


def stamp_fields(times: list[str], settings: Settings) -> tuple[str, ...]:
    """Of the fields of the kind "time", the one with the stamp, or a date and a time of day."""
    pair = sorted(times[:2], key=lambda name: name.strip().lower()[-4:])
    if [name.strip().lower()[-4:] for name in pair] == ["date", "time"] and not settings.input.time:
        return tuple(pair)
    return (settings.input.time,) if settings.input.time else tuple(times[:1])


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


class Fields:
    """A field is a sensor once it has held enough numbers, unless its name says not.

    The choice rests on earlier cells alone, so every interface and batch size makes the same one.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.sensors: dict[str, None] = {}
        self.named: dict[str, str] = {}  # the kinds of those that their names rule out
        self.settled: set[str] = set()  # both of the above
        self.needed: dict[str, int] = {}  # numbers in a row that each undecided field still needs
        self.empty: set[str] = set()  # those among them that have held nothing
        self.paths: dict[str, tuple[str, ...]] = {}  # where nested sensors lie
        self.retired: set[str] = set()  # by a command: they are not learned again
        self.overflowed: list[str] = []  # the last record's sensors past the limit
        self.stamps = stamp_fields([], settings)

    def learn(self, cells: Iterable[tuple[str, Any]], modelled: Collection[str]) -> list[str]:
        """Look at one record's cells, and return the names that become sensors with it."""
        new, self.overflowed, first = [], [], not self.sensors
        for name, cell in cells:
            if name in self.settled or (name not in self.needed and not self._meet(name)):
                continue
            if is_reading(cell) and not (type(cell) is str and CODE.fullmatch(cell)):
                at_once = first and name in self.empty
                self.needed[name] = 0 if at_once else max(self.needed[name] - 1, 0)
                self.empty.discard(name)
            elif not is_blank(cell):
                self.needed[name] = AFTER_TEXT
                self.empty.discard(name)
            if self.needed[name] and name not in modelled:
                continue
            if not self._has_room(name, modelled):
                self.overflowed.append(name)
                continue
            del self.needed[name]
            self.empty.discard(name)
            self.sensors[name] = None
            self.settled.add(name)
            new.append(name)
        return new

    def retire(self, names: Iterable[str]) -> None:
        for name in names:
            del self.sensors[name]
            self.settled.remove(name)
            self.paths.pop(name, None)

    def exclude(self, names: Iterable[str]) -> None:
        """Keep retired names from becoming sensors again."""
        self.retired.update(names)

    def readmit(self, names: Iterable[str]) -> list[str]:
        """Undo `exclude`. Returns the names that it applied to."""
        found = [name for name in names if name in self.retired]
        for name in found:
            self.retired.remove(name)
            self.named.pop(name, None)
            self.settled.discard(name)
        return found

    def is_declared(self, name: str) -> bool:
        """Whether the settings have an entry for it under `sensors`, by name or by pattern."""
        return _matches(name, self.settings.sensors)

    def may_become_sensor(self, name: str) -> bool:
        return 0 < self.needed.get(name, 0) <= RECURRENCES

    def forget_rare(self) -> None:
        """Drop the names that have neither become sensors nor held text."""
        self.needed = {
            name: n for name, n in self.needed.items() if not self.may_become_sensor(name)
        }
        self.empty &= self.needed.keys()

    def _has_room(self, name: str, modelled: Collection[str]) -> bool:
        """A stored model's sensors fill the filter too, whether or not they come."""
        if len(self.sensors) >= self.settings.limits.sensors:
            return False
        sure = name in modelled or len(self.sensors) + len(modelled) < MOST_SENSORS
        return sure or len(self.sensors.keys() | modelled) < MOST_SENSORS

    def knows(self, record: Mapping[str, Any]) -> bool:
        """Whether each field is settled, or has held text and does so again."""
        for name in filterfalse(self.settled.__contains__, record):
            cell = record[name]
            if self.needed.get(name) != AFTER_TEXT or type(cell) is dict or is_reading(cell):
                return False
        return True

    def meet(self, names: Iterable[str]) -> None:
        """Note fields that are not offered as sensors, so that they are reported."""
        for name in names:
            if name not in self.settled and name not in self.needed and self._meet(name):
                self.needed[name] = AFTER_TEXT
                self.empty.discard(name)

    def _meet(self, name: str) -> bool:
        """Note a new name. False if it cannot be a sensor's."""
        most = self.settings.limits.sensors + 1000
        if kind := "retired" if name in self.retired else kind_by_name(name, self.settings):
            if len(self.named) < most and len(name) <= LONGEST_NAME:
                self.named[name] = kind
                self.settled.add(name)
                if kind == "time":
                    times = [name for name, kind in self.named.items() if kind == "time"]
                    self.stamps = stamp_fields(times, self.settings)
            return False
        if len(self.needed) >= most:
            oldest = next(iter(self.needed))
            del self.needed[oldest]
            self.empty.discard(oldest)
        self.needed[name] = 1 if self.is_declared(name) else RECURRENCES
        self.empty.add(name)
        return True

    def others(self) -> dict[str, str]:
        """The kind of each field that is no sensor."""
        kinds = {0: "past the limit"} | dict.fromkeys(range(1, RECURRENCES), "rare")
        undecided = {
            name: "empty" if name in self.empty else kinds.get(needed, "text")
            for name, needed in self.needed.items()
        }
        return self.named | undecided

    def state(self) -> dict[str, Any]:
        return {
            "sensors": list(self.sensors),
            "named": list(self.named),
            "owed": self.needed,
            "empty": sorted(self.empty),
            "paths": self.paths,
            "retired": sorted(self.retired),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Names are judged afresh, as the settings may have changed."""
        self.retired = set(state.get("retired", ()))
        for name in (*state["named"], *state["owed"]):
            if self._meet(name) and name in state["owed"]:
                self.needed[name] = state["owed"][name]
        self.empty -= state["owed"].keys() - set(state["empty"])
        self.learn(((name, None) for name in state["sensors"]), set(state["sensors"]))
        self.paths = {name: tuple(path) for name, path in state["paths"].items()}
