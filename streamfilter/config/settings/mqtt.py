"""Settings of the service on MQTT."""

import re
from collections.abc import Iterator
from itertools import combinations, zip_longest
from typing import Annotated, Literal

from msgspec import Meta, field

from streamfilter.config.settings.section import Section
from streamfilter.config.settings.service import LoginSettings

ADDRESS = re.compile(r"(?:\[([\da-fA-F:.]+)\]|([\w-]{1,63}(?:\.[\w-]{1,63})*\.?)):(\d{1,5})")
LEVEL = r"[^/+#\x00-\x1f]*"
FILTER = re.compile(rf"(?:(?:{LEVEL}|\+)/)*(?:{LEVEL}|\+|#)")
PREFIX = re.compile(rf"(?!\$)(?:{LEVEL}/)*(?=.){LEVEL}")
INCIDENTS, DEAD_LETTER, CONTROL = "incidents", "dead-letter", "control"  # under the output's prefix


def overlap(one: str, other: str) -> bool:
    """Whether some topic matches both of these topic filters."""
    for levels in zip_longest(one.split("/"), other.split("/")):
        if "#" in levels:
            return True
        if None in levels or (levels[0] != levels[1] and "+" not in levels):
            return False
    return True


class MqttSettings(Section, frozen=True):
    broker: str  # HOST:PORT
    input: str | tuple[str, ...]  # topic filters
    output: str  # the prefix of every topic that is written
    state: Annotated[str, Meta(min_length=1)]  # a folder
    client_id: str | None = None  # names the session at the broker; streamfilter.<output>
    version: Literal[5, "3.1.1"] = 5
    linger: Annotated[float, Meta(ge=0.001, le=10)] = 0.05  # seconds to gather a batch
    security: LoginSettings = field(default_factory=LoginSettings)

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.broker.rpartition(":")
        return host.strip("[]"), int(port)

    @property
    def filters(self) -> tuple[str, ...]:
        return (self.input,) if isinstance(self.input, str) else self.input

    @property
    def session(self) -> str:
        return self.client_id or f"streamfilter.{self.output}"

    def topic(self, *levels: str) -> str:
        return "/".join([self.output, *levels])

    def problems(self) -> Iterator[tuple[str, str]]:
        if not ADDRESS.fullmatch(self.broker) or not 0 < self.address[1] < 65536:
            yield "broker", "this is not HOST:PORT. Write it like localhost:1883."
        if not PREFIX.fullmatch(self.output):
            yield "output", "give a prefix such as clean: no + or #, no $ first, and no / last."
        if not self.filters or not all(each and FILTER.fullmatch(each) for each in self.filters):
            yield "input", "give a topic filter such as plant/#. + and # stand for whole levels."
        elif any(each.startswith(("$share/", "$queue/")) for each in self.filters):
            yield "input", "a shared subscription would split streams. Give a plain filter."
        elif any(overlap(*pair) for pair in combinations(self.filters, 2)):
            yield "input", "two of these filters overlap, so messages would come twice."
        elif any(overlap(read, own) for read in self.filters for own in self._written()):
            yield "output", "the input's filter would read it again. Choose a prefix outside that."

    def _written(self) -> Iterator[str]:
        yield from (self.topic(INCIDENTS), self.topic(CONTROL, "+", "+"))
        yield self.topic(CONTROL, "+", "+", "+", "+")
        for each in self.filters:
            yield from (self.topic(each), self.topic(DEAD_LETTER, "+", each))
