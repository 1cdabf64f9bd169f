"""Messages that hold any number of records, each of a stream that it names."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from streamfilter.codecs.series import Piece
from streamfilter.pipeline.records import RecordPipeline

NO_BIRTH = (
    "Metrics whose birth was not seen have no names, and pass through unjudged. They are cleaned "
    "from their node's next birth on, which a Sparkplug host can ask for."
)


def clean_pieces(
    records: RecordPipeline, messages: Sequence[list[Piece] | None]
) -> list[bytes | None]:
    """Each message, put together again. None is a tombstone."""
    streams, pieces = records.streams, [piece for each in messages for piece in each or ()]
    bodies = [piece.body for piece in pieces]
    contents: list[Any] = [piece.record for piece in pieces]
    for reason in filter(None, (piece.skipped for piece in pieces)):
        streams.tally.passed[reason] += 1
        if reason == "no_birth":
            streams.note(reason, NO_BIRTH)
    for stream, places in streams.group(record and record.stream for record in contents).items():
        records.clean(stream, places, bodies, contents)
    written = iter(bodies)
    return [None if each is None else b"".join(islice(written, len(each))) for each in messages]
