"""Settings that settle an ambiguous file. Each is worked out from the file when left unset."""

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta

from streamfilter.config.settings.section import Section

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}


class FileSettings(Section, frozen=True):
    encoding: str | None = None  # UTF-8, or what a byte-order mark says
    separator: str | None = None  # one character, or a name in SEPARATORS
    decimal: Literal["point", "comma"] | None = None
    header_line: Annotated[int, Meta(ge=0, le=900)] | None = None  # 0: the file has no header
    dates: Literal["day-first", "month-first", "serial"] | None = None
    sheet: str | None = None

    def problems(self) -> Iterator[tuple[str, str]]:
        mark = SEPARATORS.get(self.separator or "comma", self.separator or "")
        if len(mark.encode()) != 1 or mark in '"\r\n\0':
            yield "separator", f"give one ASCII character, or one of {', '.join(SEPARATORS)}."
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            yield "encoding", "no such encoding. Give a name such as utf-8, cp1252 or utf-16."
