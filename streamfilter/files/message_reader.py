"""Read a file of messages, and recognise their format."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from msgspec.structs import replace

from streamfilter.base.errors import UserError
from streamfilter.codecs.editing import Unreadable
from streamfilter.codecs.gateways.mapping import mapping_of
from streamfilter.codecs.json_codec import read
from streamfilter.config.settings import Settings
from streamfilter.files.formats.json_reader import JsonLines, read_messages
from streamfilter.files.input_file import InputFile
from streamfilter.pipeline.explain import suggest_format

SAMPLE = 100  # messages from which their format is told


def open_messages(
    source: InputFile, settings: Settings, detect: bool
) -> tuple[Settings, Iterator[JsonLines]]:
    """With `detect`, the settings gain the format that the first messages seem to have."""
    batches = read_messages(source)
    if source.kind == "lp":
        given = replace(settings.input, format="influx")
        for key, problem in given.problems():
            raise UserError(f"{source.name} is line protocol. input.{key}: {problem}")
        return replace(settings, input=given), batches
    first = next(batches)
    found = None if mapping_of(settings) else suggest_format(first.values[:SAMPLE], first.keys)
    if found not in (None, "json"):
        if detect:
            settings = replace(settings, input=replace(settings.input, format=found))
            note = f"Read as {found} messages. --format json reads each as a whole record."
        else:
            note = f"These look like {found} messages. If so, set input.format."
        source.notes["format"] = note
    return settings, chain([first], batches)


def read_cleaned(
    source: InputFile, batch: JsonLines, settings: Settings, lists: bool
) -> Iterator[tuple[bytes | None, Any]]:
    """The keys and contents of cleaned messages."""
    roomy = settings.limits.for_output()
    for value, line, key in zip(*batch, strict=True):
        try:
            yield key, read(value, roomy, lists)[1]
        except Unreadable as error:
            raise source.problem(line, f"cannot be read: {error.args[1]}") from None
