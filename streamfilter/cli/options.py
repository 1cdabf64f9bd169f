"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

Command = Callable[..., None]
Options = dict[str, dict[str, Any]]


class Duration(click.ParamType):
    name = "duration"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        from streamfilter.config.settings.input import seconds

        if not (found := seconds(value)) or found > 1e9:
            self.fail("give a length of time, such as 90s, 30min, 6h or 2d.", param, ctx)
        return found


DURATION = Duration()
INPUT = click.Path(dir_okay=False, allow_dash=True)
OUTPUT = click.Path(dir_okay=False, allow_dash=True, readable=False)
COLUMN_OPTIONS: Options = {
    "format": {"metavar": "NAME", "help": "The shape of the messages: json, tags, kepware, ..."},
    "stream": {"metavar": "COLUMN", "help": "Clean each value of this column as its own stream."},
    "sensors": {"metavar": "PATTERN", "multiple": True, "help": "A sensor, or 'TT*'; repeat it."},
    "ignore": {"metavar": "PATTERN", "multiple": True, "help": "A column to skip; repeat it."},
}
FILE_OPTIONS: Options = {
    "encoding": {"metavar": "NAME", "help": "The text's encoding, if not Unicode: cp1252, ..."},
    "separator": {"metavar": "CHAR", "help": "What stands between cells: ';', tab, ..."},
    "decimal": {"type": click.Choice(["point", "comma"]), "help": "The decimal mark."},
    "header_line": {"type": int, "metavar": "N", "help": "The line of column names; 0 for none."},
    "dates": {
        "type": click.Choice(["day-first", "month-first", "serial"]),
        "help": "How 01/02/2024 reads; serial for a spreadsheet's 46092.5.",
    },
    "sheet": {"metavar": "NAME", "help": "The sheet of an Excel workbook."},
}

config_option = click.option(
    "-c", "--config", type=click.Path(dir_okay=False), help="Settings in YAML."
)


def _section_options(section: str, options: Options) -> Callable[[Command], Command]:
    """Options named after a section's keys. They reach the command as one dict, `section`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathered(**given: Any) -> None:
            keys = {name: given.pop(name) for name in options}
            command(**given, **{section: {name: v for name, v in keys.items() if v != ()}})

        for name, details in reversed(options.items()):
            click.option(f"--{name.replace('_', '-')}", **details)(gathered)
        return gathered

    return decorate


file_options = _section_options("file", FILE_OPTIONS)
column_options = _section_options("input", COLUMN_OPTIONS)
