"""`streamfilter inspect`."""

from pathlib import Path

import click


@click.command("inspect")
@click.argument("model", type=click.Path(dir_okay=False))
@click.option("--stream", metavar="NAME", help="Describe this stream alone.")
@click.option("--sensor", metavar="NAME", help="Describe this sensor alone, and how it moves.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False),
    metavar="FILE.html",
    help="Also write a page with plots.",
)
def command(model: str, stream: str | None, sensor: str | None, report: str | None) -> None:
    """Say what a model has learned, in words and plots.

    MODEL is a file from `fit` or `control export`. You get its regimes, their tails, and what
    predicts each sensor in each of them.

    \b
        streamfilter inspect plant.model --report model.html
    """
    from streamfilter.analysis.document import as_page, as_text
    from streamfilter.analysis.inspection import describe_model
    from streamfilter.files.atomic import atomic_write, refuse_overwrite
    from streamfilter.files.model_file import load_model

    refuse_overwrite([model], [report])
    blocks = list(describe_model(load_model(model), stream, sensor))
    click.echo(as_text(blocks))
    if report:
        with atomic_write(report) as page:
            page.write(as_page(Path(model).name, blocks).encode())
    hint = f"Wrote {report}." if report else "For plots, add --report FILE.html."
    more = "" if sensor else " For a sensor's rules through time, add --sensor NAME."
    click.echo(f"\n{hint}{more}", err=True)
