"""Write a file whole or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from streamfilter.base.errors import StreamfilterError, UserError


@contextmanager
def atomic_write(path: Path | str) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block has ended well.

    Standard output (`-`), a named pipe or a device cannot be replaced, and is written in place.
    """
    try:
        if str(path) == "-":
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif is_pipe_or_device(path):
            with _created(Path(path), path) as file:
                yield file
        else:
            yield from _written_then_renamed(path)
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "standard output" if str(path) == "-" else path
        raise StreamfilterError(f"{name} was not written: {error.strerror or error}.") from None


def is_pipe_or_device(path: Path | str) -> bool:
    """Whether this is standard output, a named pipe or a device."""
    return str(path) == "-" or (Path(path).exists() and not Path(path).is_file())


def _written_then_renamed(path: Path | str) -> Iterator[BinaryIO]:
    if str(path).endswith(os.sep):
        raise UserError(f"cannot write {path}: that names a folder. Add the file's name.")
    output = Path(path).resolve()
    partial = output.with_name(f".{secrets.token_hex(6)}.partial")
    file = _created(partial, path)
    try:
        with file:
            if output.exists():
                shutil.copymode(output, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(output)
    finally:
        partial.unlink(missing_ok=True)


def _created(path: Path, name: Path | str) -> BinaryIO:
    try:
        return path.open("wb")
    except OSError as error:
        raise UserError(f"cannot write {name}: {error.strerror}.") from None


def refuse_overwrite(read: Iterable[str | None], written: Iterable[Path | str | None]) -> None:
    """Refuse to write over an input, or to write one place twice."""
    taken = {Path(path).resolve() for path in read if path and path != "-"}
    for path in filter(None, written):
        place = Path(path).resolve()
        if place in taken and not place.is_char_device():
            raise UserError(f"{path} is named twice, and would be overwritten. Choose another.")
        taken.add(place)
