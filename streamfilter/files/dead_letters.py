"""The lines of a file that are no records, each with its reason."""

import base64
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from streamfilter.codecs.cells import label
from streamfilter.files.atomic import atomic_write, is_pipe_or_device
from streamfilter.pipeline.messages import DeadLetter


class DeadLetters(ExitStack):
    """JSON Lines, in a file that exists only if there is a letter, or else on standard error."""

    def __init__(self, path: Path | str | None) -> None:
        super().__init__()
        self.path, self.count = path, 0
        self.first: DeadLetter | None = None
        self._file: BinaryIO | None = None

    def __exit__(self, *failure: Any) -> bool | None:
        if self.path and not self.count and not failure[0] and not is_pipe_or_device(self.path):
            Path(self.path).unlink(missing_ok=True)  # an earlier run's
        return super().__exit__(*failure)

    def add(self, letters: Iterable[DeadLetter]) -> None:
        for letter in letters:
            if self._file is None:
                self.first = letter
                self._file = (
                    self.enter_context(atomic_write(self.path)) if self.path else sys.stderr.buffer
                )
            entry = {"line": letter.ticket, "reason": letter.reason, "detail": letter.detail}
            if letter.key is not None:
                entry["key"] = label(letter.key)
            self._file.write(msgspec.json.encode(entry | _content(letter.value)) + b"\n")
            self._file.flush()
            self.count += 1


def default_path(output: Path | str) -> Path | None:
    """Where an output's dead letters go, unless it is a pipe or a device."""
    return None if is_pipe_or_device(output) else Path(f"{output}.dead-letters.jsonl")


def _content(value: bytes) -> dict[str, str]:
    try:
        return {"text": value.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(value).decode()}
