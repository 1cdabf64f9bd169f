"""Read the messages of a JSON Lines file, or of a JSON file that lists them."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from streamfilter.base.errors import UserError
from streamfilter.files.input_file import InputFile

LONGEST_INDENTED = 4 << 20  # characters of one message that is spread over lines
BETWEEN = re.compile(r"[\s,\[\]]*")
LINE_BREAK = re.compile(r"\s*[\r\n]\s*")
OPEN_LINE = re.compile(r"\{.*\},\s*\n|(\{.*[,{[]|\{)[ \r]*\n(?!\{)")  # goes on in the next
DECODER = json.JSONDecoder(parse_int=str, parse_float=str)  # only finds where a message ends


class JsonLines(NamedTuple):
    values: list[bytes]
    lines: list[int]
    keys: list[bytes | None]


def read_messages(source: InputFile) -> Iterator[JsonLines]:
    first = next(source.texts)
    start, texts = first.lstrip(), chain([first], source.texts)
    if not start:
        raise UserError(f"{source.name} is empty.")
    if source.kind == "lp":
        return _one_a_line(texts)
    if source.keyed:
        return map(_keyed, _one_a_line(texts))
    listed = start.startswith("[") and not re.search(r"\]\s*\n\s*\[", start)
    return _indented(texts, source) if listed or OPEN_LINE.match(start) else _one_a_line(texts)


def _one_a_line(texts: Iterator[str]) -> Iterator[JsonLines]:
    line = 1
    for text in texts:
        values = text.encode(errors="surrogateescape").splitlines()
        lines = [n for n, value in enumerate(values, line) if value and not value.isspace()]
        yield JsonLines([values[n - line] for n in lines], lines, [None] * len(lines))
        line += len(values)


def _keyed(found: JsonLines) -> JsonLines:
    """A key and a tab before each message, as Kafka's console consumer prints them."""
    parts = [line.split(b"\t", 1) for line in found.values]
    keys = [part[0] if part[1:] and part[0] not in (b"null", b"") else None for part in parts]
    return JsonLines([part[-1] for part in parts], found.lines, keys)


def _indented(texts: Iterator[str], source: InputFile) -> Iterator[JsonLines]:
    """Indented messages, or one list of them."""
    rest, line, problem, depth = "", 1, None, 0
    for text in texts:
        text, at, found, problem = rest + text, 0, JsonLines([], [], []), None
        while True:
            between = BETWEEN.match(text, at)[0]  # type: ignore[index]
            at, line = at + len(between), line + between.count("\n")
            depth += between.count("[") - between.count("]")
            if at == len(text):
                break
            try:
                end = DECODER.raw_decode(text, at)[1]
            except json.JSONDecodeError as error:  # perhaps only cut by the end of the block
                problem = source.problem(
                    line + text.count("\n", at, error.pos), f"not JSON: {error.msg}."
                )
                break
            except RecursionError:
                raise source.problem(line, "this message nests too deep.") from None
            found.values.append(LINE_BREAK.sub("", text[at:end]).encode(errors="surrogateescape"))
            found.lines.append(line)
            found.keys.append(None)
            at, line = end, line + text.count("\n", at, end)
        yield found
        rest = text[at:]
        if len(rest) > LONGEST_INDENTED:
            break
    if problem or depth:
        raise problem or source.problem(line, "the list of messages is cut short.")
