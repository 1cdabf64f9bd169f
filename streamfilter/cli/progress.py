"""What a user sees while a file is worked on: a bar, what was assumed, and the columns."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streamfilter.base.words import printable
from streamfilter.cli.summary import columns_chosen
from streamfilter.files.job import Job

SETTLED = 1000  # records after which most columns have shown what they are


class NotePrinter:
    """Says each note once, and of each column what it was taken for, and any later change."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.notes: set[str] = set()
        self.columns: dict[str, str] = {}

    def update(self, final: bool = False) -> int:
        """Returns the number of records so far."""
        streams = self.job.streams
        streams.settle()
        for topic, note in (self.job.source.notes | streams.notes).items():
            if topic not in self.notes:
                self.notes.add(topic)
                print(printable(note), file=sys.stderr)
        records = streams.tally.rows.total()
        if final or (records >= SETTLED and not self.columns):
            columns = streams.columns()
            if news := {n: role for n, role in columns.items() if self.columns.get(n) != role}:
                heading = "Columns that changed on the way" if self.columns else "Columns"
                print(columns_chosen(heading, news), file=sys.stderr)
            self.columns = columns
        return records


@contextmanager
def following(job: Job, doing: str, bar: bool = True) -> Iterator[Callable[[], None]]:
    """Yields what to call after each batch. SIGTERM unwinds, so that no partial file is left."""
    notes = NotePrinter(job)
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        with _bar(doing, job.source.size, bar and sys.stderr.isatty()) as advance:
            yield lambda: advance(job.source.position, notes.update())
        notes.update(final=True)
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _bar(doing: str, size: int | None, shown: bool) -> Iterator[Callable[[int, int], None]]:
    if not shown:
        yield lambda position, records: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        *Progress.get_default_columns(),
        "{task.fields[records]:,} records",
        console=Console(stderr=True, soft_wrap=True),
        refresh_per_second=4,
        transient=True,
        redirect_stdout=False,
    ) as progress:
        task = progress.add_task(doing, total=size, records=0)
        yield lambda position, records: progress.update(task, completed=position, records=records)
