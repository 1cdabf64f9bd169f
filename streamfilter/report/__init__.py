"""The HTML report: one page, with no outside parts, on what the filter did to a recording."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from streamfilter.files.atomic import atomic_write, is_pipe_or_device
from streamfilter.report.page import render
from streamfilter.report.recording import Recording


@contextmanager
def open_report(path: Path | str, title: str) -> Iterator[Recording]:
    """Collect judged rows through `.add`, and write the page when the block has ended well.

    The rows wait in a nameless file beside the page, as a temporary folder may be held in memory.
    """
    folder = None if is_pipe_or_device(path) else Path(path).parent
    with atomic_write(path) as page, TemporaryFile(dir=folder) as spool:
        recording = Recording(spool)
        yield recording
        page.write(render(recording, title))
