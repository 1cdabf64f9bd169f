"""The report on what a service did, from its output."""

import os
import time
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from msgspec.structs import replace

from streamfilter.base.errors import UserError
from streamfilter.codecs.editing import Unreadable
from streamfilter.codecs.encodings import codec_for
from streamfilter.codecs.influx.cleaned import cleaned_lines
from streamfilter.codecs.json_codec import JsonCodec
from streamfilter.config.settings import Settings
from streamfilter.files.atomic import atomic_write, is_pipe_or_device
from streamfilter.report.cleaned_messages import CleanedMessages
from streamfilter.report.page import render
from streamfilter.report.recording import Recording
from streamfilter.service.broker import Broker
from streamfilter.service.interfaces import Message
from streamfilter.service.remote_control import pipelines

Content = tuple[bytes | None, Any]  # under its key
Reader = Callable[[bytes | None, bytes], Iterable[Content]]


def draw(
    settings: Settings, broker: Broker, page: str, since: float, every: float | None
) -> Iterator[None]:
    """Write the page for the last `since` seconds, and again `every` so often. Yields after each.

    So that the rows on disk stay bounded, a watch starts afresh whenever `since` has passed.
    """
    folder = None if is_pipe_or_device(page) else Path(page).parent
    if folder and not os.access(folder, os.W_OK):
        raise UserError(f"cannot write {page}: its folder is missing, or read-only.")
    while True:
        started = due = time.time()
        with TemporaryFile(dir=folder) as spool:
            recording = Recording(spool)
            cleaned, read = CleanedMessages(settings, recording), _reader(settings, broker)
            for messages, caught_up in broker.follow("output", started - since, bool(every)):
                cleaned.add(_contents(read, messages))
                if not caught_up or time.time() < due:
                    continue
                if not every:
                    cleaned.finish()
                if recording.streams:
                    with atomic_write(page) as file:
                        file.write(render(recording, broker.output, every))
                    due = time.time() + (every or 0)
                    yield
                elif not every:
                    raise UserError(
                        f"{broker.output} has no cleaned record from that time. "
                        "Give a longer --since, or see that the service runs."
                    )
                if not every:
                    return
                if time.time() > started + since:
                    break


def _reader(settings: Settings, broker: Broker) -> Reader:
    roomy = replace(settings, limits=settings.limits.for_output())
    codec, given = codec_for(roomy), settings.input
    if given.format == "sparkplug":
        from streamfilter.codecs.sparkplug.cleaned import CleanedPayloads

        stored = (pipeline.codec.state() for _, pipeline in pipelines(settings, broker))
        return CleanedPayloads(roomy, dict(ChainMap(*stored)))
    if given.format == "influx" and not (given.join and settings.output.shape == "rows"):
        return partial(cleaned_lines, settings)
    codec = JsonCodec(roomy) if given.join else codec
    return lambda key, value: [(key, codec.read(value, True)[1])]


def _contents(read: Reader, messages: list[Message]) -> Iterator[Content]:
    """Another program's messages on the topic are left out."""
    for key, value, _, _ in messages:
        with suppress(Unreadable):
            yield from read(key, value or b"")
