"""What a stored model has learned, stream by stream."""

from collections.abc import Iterator, Mapping

from streamfilter.analysis.document import Block, Heading
from streamfilter.analysis.inspection.dynamics import describe_dynamics
from streamfilter.analysis.inspection.regimes import GroupDescription
from streamfilter.base.verdicts import Role
from streamfilter.base.words import counted, listed, require
from streamfilter.config.settings.filter import FilterSettings
from streamfilter.filter.filter import Filter

MOST_SHOWN = 8  # streams, and groups in a stream; the options reach the others
ROLES = {
    Role.STATE: "Constants, switches and codes, which are never replaced",
    Role.COUNTER: "Counters, which are judged by their increments",
    Role.LEARNING: "Too few readings so far",
}


def describe_model(
    snapshots: Mapping[str, bytes], stream: str | None = None, sensor: str | None = None
) -> Iterator[Block]:
    """All streams or one; in each, all sensors or one, and then that one's dynamics too."""
    if stream is not None:
        require(stream, snapshots, "stream")
    names = list(snapshots) if stream is None else [stream]
    filters = {n: Filter.restore(snapshots[n], FilterSettings()) for n in names[:MOST_SHOWN]}
    if sensor is not None:
        require(sensor, dict.fromkeys(s for f in filters.values() for s in f.sensors), "sensor")
    for name, learned in filters.items():
        if sensor is None or sensor in learned.sensors:
            yield Heading(f"Stream {name}" if name else "The model", 1)
            yield from _stream(learned, sensor)
    if len(names) > MOST_SHOWN:
        yield f"The model has {len(names) - MOST_SHOWN:,} more streams. Name one with --stream."
    if not names:
        yield "The model has no streams."


def _stream(learned: Filter, sensor: str | None) -> Iterator[Block]:
    history, groups = learned.history(), learned.regimes()
    yield (
        f"It has seen {counted(learned.records, 'record')} of "
        f"{counted(len(learned.sensors), 'sensor')}, and keeps the last {len(history):,}."
    )
    roles = learned.roles()
    for role, meaning in ROLES.items():
        if playing := [name for name in roles if roles[name] == role and sensor in (None, name)]:
            yield f"{meaning}: {listed(playing)}."
    if not groups:
        yield "It is still warming up, and has no regimes yet."
    column = {name: c for c, name in enumerate(learned.sensors)}
    wanted = [(g, *group) for g, group in enumerate(groups) if sensor in (None, *group[0])]
    for g, names, mixture in wanted[:MOST_SHOWN]:
        group = GroupDescription(names, mixture, history[:, [column[name] for name in names]])
        title = f"Group {g + 1} of {len(groups)}: " * (len(groups) > 1)
        yield Heading(f"{title}{counted(len(names), 'sensor')} in {counted(group.count, 'regime')}")
        yield from group.pictures(sensor)
        yield from group.describe(sensor)
        if sensor:
            yield from describe_dynamics(sensor, names, group.rows)
    if len(wanted) > MOST_SHOWN:
        yield f"There are {len(wanted) - MOST_SHOWN:,} more groups. Name a sensor with --sensor."
