"""`streamfilter demo`."""

from contextlib import nullcontext, suppress

import click

from streamfilter.cli.connection import kafka_cluster
from streamfilter.cli.options import OUTPUT


@click.command(short_help="Clean a simulated plant, and show how well that went.")
@click.option("--kafka", metavar="HOST:PORT", help="Go through this broker, on new topics.")
@click.option("--report", type=OUTPUT, default="demo.html", show_default=True, metavar="FILE.html")
@click.option("--save", type=OUTPUT, metavar="FILE.csv", help="Only write the plant's readings.")
@click.option("--feed", metavar="TOPIC", help="Only send readings to this topic, until stopped.")
@click.option("--fail", metavar="SENSOR", help="In the --feed, only this sensor fails, for good.")
@click.option("--units", type=click.IntRange(1, 100), default=1, help="Reactors to --feed.")
@click.option(
    "--rate",
    type=click.FloatRange(0.01, 10_000),
    default=10,
    show_default=True,
    help="Records a second from each.",
)
def command(
    kafka: str | None,
    report: str,
    save: str | None,
    feed: str | None,
    fail: str | None,
    units: int,
    rate: float,
) -> None:
    """Run the service on a simulated reactor with known sensor faults and one real event.

    It needs no broker. To try the other commands, take the same readings as a file or a topic:

    \b
        streamfilter demo --save plant.csv
        streamfilter demo --kafka 127.0.0.1:9092 --feed sensors.raw
    """
    if feed and (save or not kafka):
        raise click.UsageError("--feed needs --kafka HOST:PORT, and does not go with --save.")
    if save:
        _save(save)
    elif feed and kafka:
        _feed(kafka, feed, units, rate, fail)
    else:
        _show(kafka, report)


def _save(path: str) -> None:
    from streamfilter.files.atomic import atomic_write
    from streamfilter.service.demo import as_csv
    from streamfilter.simulation.reactor import run_reactor

    with atomic_write(path) as file:
        file.write(as_csv(run_reactor()))


def _feed(servers: str, topic: str, units: int, rate: float, failing: str | None) -> None:
    from streamfilter.service.demo import feed, settings_for
    from streamfilter.simulation.reactor import SENSORS

    if failing and failing not in SENSORS:
        raise click.UsageError(f"--fail takes one of {', '.join(SENSORS)}.")

    with kafka_cluster(settings_for(servers, topic)) as cluster, suppress(KeyboardInterrupt):
        for turn, _ in enumerate(feed(cluster, topic, units, rate, failing)):
            if not turn:
                click.echo(f"Sending to {topic} on {servers}. Ctrl-C stops.", err=True)


def _show(servers: str | None, path: str) -> None:
    from streamfilter.analysis.document import as_text
    from streamfilter.analysis.scorecard import scorecard
    from streamfilter.report import open_report
    from streamfilter.service import demo
    from streamfilter.service.kafka import kafka_settings
    from streamfilter.simulation.reactor import SENSORS, run_reactor

    plant, settings = run_reactor(), demo.settings_for(servers)
    kafka, rows = kafka_settings(settings), len(plant.readings)
    way = f"from {kafka.input} to {kafka.output}" if servers else "with no settings"
    click.echo(
        f"Cleaning {rows:,} records from a reactor's {len(SENSORS)} sensors, {way}.", err=True
    )
    connection = kafka_cluster(settings) if servers else nullcontext()
    with open_report(path, "a simulated reactor") as report, connection as cluster:
        verdicts = demo.clean(plant, settings, cluster)
        report.add("", SENSORS, demo.times(rows), plant.readings, verdicts)
    click.echo(f"\n{as_text(scorecard(plant, verdicts))}\n")
    click.echo(f"Open {path} to see it. Next: streamfilter clean --help", err=True)
