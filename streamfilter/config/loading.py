"""Settings from a YAML file or from keywords, with every mistake reported at once."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from streamfilter.base.errors import UserError
from streamfilter.config.settings import Settings
from streamfilter.config.validation import validate
from streamfilter.config.yaml_file import Document, read_document


def load_settings(path: Path | str | None = None, /, **overrides: Any) -> Settings:
    """The file's settings, or the defaults, with `overrides` laid over them key by key.

    Overrides are nested like the file. A None among them leaves its key as it is.
    """
    document = Document() if path is None else read_document(Path(path))
    _overlay(document, document.content, overrides, ())
    settings = validate(document, Settings)
    if document.problems:
        raise UserError(document.report())
    return settings


def _overlay(
    document: Document, content: dict[str, Any], overrides: Mapping[str, Any], at: tuple[str, ...]
) -> None:
    for name, value in overrides.items():
        key = (*at, name)
        if isinstance(value, Mapping):
            below = {} if content.get(name) is None else content[name]
            if isinstance(below, dict):  # anything else is the file's mistake, and is reported
                _overlay(document, below, value, key)
                if below:
                    content[name] = below
        elif value is not None:
            content[name] = value
            document.lines.pop(key, None)
