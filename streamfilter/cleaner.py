"""The filter as a Python object."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from streamfilter.base.errors import UserError
from streamfilter.codecs.editing import DictCodec
from streamfilter.codecs.gateways.mapping import mapping_of
from streamfilter.config.loading import load_settings
from streamfilter.config.settings import WHOLE_FILE, Settings
from streamfilter.files.model_file import load_model, save_model
from streamfilter.pipeline.records import RecordPipeline
from streamfilter.pipeline.streams import Observer
from streamfilter.pipeline.tables import TablePipeline

if TYPE_CHECKING:
    import pandas as pd


def clean(
    frame: "pd.DataFrame", config: Settings | Path | str | None = None, **settings: Any
) -> "pd.DataFrame":
    """Clean a finished recording, judging each row by the later ones too.

    The settings and the result are those of `Cleaner`. The keyword `delay` limits the look ahead.
    """
    chosen = _settings(config, settings)
    chosen = chosen if "delay" in settings else replace(chosen, delay=WHOLE_FILE)
    return _pipeline(chosen).process_frame(_checked(frame))


class Cleaner:
    """Cleans records or frames live. What it learns carries on from call to call.

    `config` is a configuration file. Keywords are laid out like one, and go over it:
    `Cleaner(mode="flag", sensors={"flow": {"min": 0}}, model="plant.model")`.
    """

    def __init__(
        self,
        config: Settings | Path | str | None = None,
        *,
        observer: Observer | None = None,
        **settings: Any,
    ) -> None:
        self.settings = _settings(config, settings)
        self._tables = _pipeline(replace(self.settings, delay=0), observer)
        self._streams = self._tables.streams
        self._records = RecordPipeline(self._streams, DictCodec(self.settings.output.field))
        self._joins_tags = mapping_of(self.settings) is not None

    def clean_one(self, record: Mapping[str, Any], key: str | None = None) -> dict[str, Any]:
        """A copy of the record, cleaned, with `quality`. Each `key` is a stream of its own."""
        if type(record) is not dict:
            if not hasattr(record, "keys") or hasattr(record, "columns"):
                raise UserError(f"clean_one takes a dict, not a {type(record).__name__}")
            record = dict(record)
        if self._joins_tags:
            raise UserError("clean_one takes whole rows. Give tags to clean, as a long DataFrame.")
        stream = self._streams.admit(self._records.stream_of(key, record))
        return self._records.clean_one(stream, record)

    def clean(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        """A copy of the frame, cleaned, with the `quality.*` and `<sensor>.*` columns."""
        return self._tables.process_frame(_checked(frame))

    @property
    def columns(self) -> dict[str, str]:
        """What each field is taken for: "sensor", "state", "time", "text" and so on."""
        return self._streams.columns()

    @property
    def notes(self) -> list[str]:
        """Warnings about the input so far."""
        return list(self._streams.notes.values())

    def save(self, path: Path | str) -> None:
        """Store the model, as `streamfilter fit` does."""
        save_model(path, self._streams.export())


def _settings(config: Settings | Path | str | None, keywords: dict[str, Any]) -> Settings:
    if isinstance(config, Settings) and keywords:
        raise UserError("give either a Settings object or keywords, not both")
    if not isinstance(config, Settings | PathLike | str | None):
        raise UserError("config is a file's path. Give a dict as keywords: Cleaner(**settings)")
    return config if isinstance(config, Settings) else load_settings(config, **keywords)


def _pipeline(settings: Settings, observer: Observer | None = None) -> TablePipeline:
    tables = TablePipeline(
        settings, load_model(settings.model) if settings.model else None, observer
    )
    tables.streams.counting = False
    return tables


def _checked(frame: "pd.DataFrame") -> "pd.DataFrame":
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise UserError(
            f"clean takes a pandas DataFrame, not a {type(frame).__name__}. "
            "Wrap it in pandas.DataFrame(...), or give a dict to clean_one."
        )
    return frame
