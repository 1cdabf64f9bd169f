"""`streamfilter regress`."""

import math
from typing import Any

import click

from streamfilter.cli.options import INPUT, file_options

METHODS = ["ols", "huber", "hampel", "andrews", "tukey", "minimax", "mm", "bayes"]


def _assignments(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    """Each NAME=NUMBER or NAME=NUMBER,NUMBER, as the option's metavar asks."""
    count, found = str(option.metavar).count(",") + 1, {}
    for text in given:
        name, _equals, numbers = text.rpartition("=")
        try:
            values = tuple(map(float, numbers.split(",")))
        except ValueError:
            values = ()
        if not name or len(values) != count or not all(map(math.isfinite, values)):
            raise click.BadParameter(f"write {option.metavar}, not {text!r}.")
        found[name] = values if count > 1 else values[0]
    return found


@click.command("regress")
@click.argument("source", metavar="IN", type=INPUT)
@click.option("-y", "--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option(
    "-x",
    "--predictor",
    "predictors",
    multiple=True,
    metavar="COLUMN",
    help="A column to predict it from; repeat for more. Default: every other column of numbers.",
)
@click.option("--method", type=click.Choice(METHODS), default="mm", show_default=True)
@click.option(
    "--prior",
    multiple=True,
    metavar="TERM=MEAN,SD",
    callback=_assignments,
    help="For bayes: what is known of a coefficient beforehand.",
)
@click.option(
    "--at",
    multiple=True,
    metavar="COLUMN=VALUE",
    callback=_assignments,
    help="Predict the target at this value, with an interval; repeat for each predictor.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@file_options
def command(source: str, as_json: bool, file: dict[str, Any], **question: Any) -> None:
    """Calibrate a sensor against a reference, by regression.

    It fits a line to the columns of IN, with standard errors. The default method, mm, withstands
    faulty readings in the target and in the predictors.

    \b
        streamfilter regress plant.csv --target outlet_temp --predictor reactor_temp
    """
    from streamfilter.analysis.calibration import calibrate, describe
    from streamfilter.analysis.document import as_json_text, as_text
    from streamfilter.config.loading import load_settings
    from streamfilter.files.dataframe import read_frame

    found = calibrate(read_frame(source, load_settings(file=file).file), **question)
    click.echo(as_json_text(found) if as_json else as_text(describe(found)))
