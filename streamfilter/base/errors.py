"""Errors whose message is meant for the user: it names the cause and, where known, the cure."""

from collections.abc import Iterator
from contextlib import contextmanager


class StreamfilterError(Exception):
    """A failure that is reported in a line, without a traceback. Exit status 1."""


class UserError(StreamfilterError, ValueError):
    """Bad usage, configuration or input. Exit status 2."""


class Unavailable(StreamfilterError):
    """A failure that may pass. What raised it is not used again."""

    awaited: str | None = None  # what is away, unless it is the transport


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around the import of an optional library."""
    try:
        yield
    except ModuleNotFoundError:
        cure = f"pip install 'streamfilter[{extra}]'"
        raise UserError(f"{purpose} needs the `{extra}` extra: {cure}") from None
