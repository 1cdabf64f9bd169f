"""Read a file of messages, and recognise their format."""

from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from streamfilter.codecs.gateways.mapping import mapping_of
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
