"""One input file's way through the pipeline."""

import fnmatch
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from streamfilter.base.errors import UserError
from streamfilter.base.words import suggestion
from streamfilter.config.settings import WHOLE_FILE, Settings
from streamfilter.files.dead_letters import DeadLetters
from streamfilter.files.feeds import MessageFeed, Start, TableFeed, sensors_of
from streamfilter.files.incident_file import IncidentFile
from streamfilter.files.input_file import InputFile
from streamfilter.files.model_file import load_model
from streamfilter.files.output_file import open_output, output_kind
from streamfilter.pipeline.messages import Cleaned
from streamfilter.pipeline.streams import Observer, StoredModel


class Job:
    """Reads the start of the source at once, and the rest in `write`, `read` or `learn`.

    With `detect`, messages are read in the format that they seem to have. Without
    `look_ahead`, and in a pipe, rows wait only for the `delay` of the settings.
    """

    def __init__(
        self,
        source: InputFile,
        settings: Settings,
        dead: DeadLetters,
        observer: Observer | None = None,
        detect: bool = False,
        output: Path | str = "-",
        look_ahead: bool = False,
        incidents: IncidentFile | None = None,
    ) -> None:
        if look_ahead and source.size is not None:
            settings = replace(settings, delay=WHOLE_FILE)
        self.source, self.output, self.dead, self.settings = source, output, dead, settings
        self._kind = output_kind(output, source)
        start = Start(load_model(settings.model) if settings.model else None, observer)
        self._feed = (
            MessageFeed(source, settings, start, dead, detect, as_table=self._kind != "jsonl")
            if source.kind in ("jsonl", "lp")
            else TableFeed(source, settings, start)
        )
        self.streams = self._feed.pipeline.streams
        self._incidents, self.streams.tracking = incidents, incidents is not None

    def write(self, step: Callable[[], None]) -> None:
        """Clean the file. `step` is called after each batch."""
        with open_output(self.output) as file:
            self._feed.write(self._batches(step), self._kind, file)

    def read(self, step: Callable[[], None]) -> None:
        """Clean the file, and write nothing."""
        for _ in self._batches(step):
            pass

    def learn(self, step: Callable[[], None]) -> StoredModel:
        """Read the file, and give each stream's model as it is at the end."""
        self.read(step)
        try:
            fitted = self.streams.refit()
        except UserError as error:
            raise UserError(f"{self.source.name}: {error}") from None
        if not fitted:
            raise UserError(f"{self.source.name} has no records to fit a model on.")
        if short := len(self.streams.by_name) - len(fitted):
            self.streams.note("short", f"Streams left out, with too few records: {short:,}.")
        return {name: model for name, model in self.streams.export().items() if name in fitted}

    def _batches(self, step: Callable[[], None]) -> Iterator[Any]:
        for batch in self._feed.cleaned():
            yield batch
            if self._incidents:
                messages = isinstance(batch, Cleaned)
                self._incidents.add(batch.incidents if messages else self.streams.take_incidents())
            step()
        if self._incidents:
            streams = self.streams.by_name.values()
            self._incidents.finish([last for each in streams for last in each.tracker.finish()])
        if self.streams.clock:
            self._check_columns()

    def _check_columns(self) -> None:
        columns, chosen = self.streams.columns(), self.settings.input
        judged = sensors_of(self.streams)
        if not judged:
            cure = (
                "None that holds numbers fits --sensors. Repeat that option for each pattern."
                if chosen.sensors
                else "Check --separator, --header-line and --format, or name them with --sensors."
            )
            among = ", ".join(map(repr, columns))
            raise UserError(f"{self.source.name}: found no sensor among {among:.300}. {cure}")
        known = (name for found in self.streams.by_name.values() for name in found.filter.sensors)
        if self.settings.model and (absent := sorted(set(known) - judged)):
            note = f"The model has sensors that get no readings here: {', '.join(absent):.300}."
            self.streams.note("absent", note)
        for name in (*self.settings.sensors, *chosen.sensors, *chosen.ignore):
            if name not in columns and not fnmatch.filter(columns, name):
                note = f"The settings name {name!r}, but no column has that name."
                self.streams.note(f"no {name}", f"{note} {suggestion(name, columns)}")
