"""An input file or pipe: what kind it is, and its text in blocks."""

import codecs
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from itertools import chain
from pathlib import Path
from typing import IO, Self

from streamfilter.base.errors import UserError
from streamfilter.codecs.recognition import is_line_protocol
from streamfilter.config.settings.file import FileSettings
from streamfilter.files.byte_reader import ByteReader

BLOCK = 1 << 20  # bytes of text that are read and cleaned at a time
LONGEST_LINE = 64 << 20
SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}
BINARY = re.compile(rb"[\0-\x08\x0e-\x1f]")  # a CSV file may start with a column `PAR1`
UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as plain .xlsx or CSV",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or pipe it in",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it, or pipe it in",
    b"BZh91AY": "compressed with bzip2. Unpack it, or pipe it in",
}
JSON_START = re.compile(  # the first line may be broken
    r'(.*\n)?\s*(\[\s*)?\{\s*("|\}|$)|\s*\[\s*\]?\s*$'
)
KEYED = re.compile(r'(?![{[])[^\t\r\n]*\t\[?\{ *"')


class InputFile:
    """`kind` is csv, jsonl, lp, parquet or xlsx, by content. `notes` says what was assumed."""

    def __init__(self, path: Path | str, settings: FileSettings) -> None:
        self.path, self.settings = path, settings
        self.name = "standard input" if str(path) == "-" else str(path)
        self.notes: dict[str, str] = {}
        self.block = BLOCK
        self.separator = ","
        self.keyed = False  # each line is a key, a tab and a message

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            try:
                piped = str(self.path) == "-"
                file = nullcontext(sys.stdin.buffer) if piped else Path(self.path).open("rb")
                self._raw = stack.enter_context(file)
            except OSError as error:
                raise UserError(f"cannot read {self.name}: {error.strerror}.") from None
            plain = not piped and Path(self.path).is_file()
            self.size = Path(self.path).stat().st_size if plain else None
            self.byte_reader = ByteReader(self._raw, self.name)
            self.kind = self._binary_kind() or self._text_kind()
            self._open = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._open.close()

    def _binary_kind(self) -> str | None:
        for signature, what in UNREAD.items():
            if self.byte_reader.head.startswith(signature):
                raise UserError(f"{self.name} is {what}.")
        head = self.byte_reader.head
        return SIGNATURES.get(head[:4]) if BINARY.search(head) else None

    def _text_kind(self) -> str:
        self.encoding = self.settings.encoding or json.detect_encoding(self.byte_reader.head)
        blocks, first = self._whole_lines(), ""
        while not first.strip() and (text := next(blocks, "")):
            first += text
        self.texts = chain([first], blocks)  # of whole lines; only the last may lack its end
        self.keyed = bool(KEYED.match(first))
        suffixes = {s.lower() for s in Path(self.path).suffixes}
        if {".jsonl", ".ndjson"} & suffixes or self.keyed or JSON_START.match(first):
            return "jsonl"
        start = first[:20_000].encode(errors="replace")
        return "lp" if ".lp" in suffixes or is_line_protocol(start) else "csv"

    @property
    def position(self) -> int:
        """How many of `size` bytes are read."""
        return self._raw.tell() if self.size else 0

    def again(self) -> "InputFile | None":
        """The same file from its start, to look ahead in. A pipe cannot be read twice."""
        return None if self.size is None else InputFile(self.path, self.settings)

    def problem(self, line: int, cause: str) -> UserError:
        unit = "row" if self.kind in SIGNATURES.values() else "line"
        return UserError(f"{self.name}, {unit} {line}: {cause}")

    def seekable(self) -> IO[bytes]:
        """The bytes of a Parquet or Excel file, which is read from its end."""
        if self.size and not self.byte_reader.compressed:
            self._raw.seek(0)
            return self._raw
        copy = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        copy.write(self.byte_reader.head)
        while data := self.byte_reader.read_block(BLOCK):
            copy.write(data)
        copy.seek(0)
        return copy

    def _whole_lines(self) -> Iterator[str]:
        """Bytes that do not decode become lone surrogates, for the reader to place and report."""
        decoder = codecs.getincrementaldecoder(self.encoding)("surrogateescape")
        data, rest = self.byte_reader.head + self.byte_reader.read_block(self.block), ""
        while True:
            try:
                text = rest + decoder.decode(data, final=not data).removeprefix("\ufeff")
            except UnicodeError:
                raise UserError(f"{self.name} is cut short, or is not {self.encoding}.") from None
            end = (text.rfind("\n") + 1 or text.rfind("\r", 0, -1) + 1) if data else len(text)
            text, rest = text[:end], text[end:]
            if len(rest) > LONGEST_LINE:
                raise UserError(f"{self.name} has a line of over {LONGEST_LINE >> 20} MB.")
            if text:
                yield text
            if not data:
                return
            data = self.byte_reader.read_block(max(self.block, len(rest)))
