"""What was found in a file, in a few lines."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from streamfilter.base.verdicts import Flag, Status
from streamfilter.base.words import printable, some
from streamfilter.files.job import Job

MOST_NAMES, MOST_SENSORS = 40, 8


def columns_chosen(heading: str, roles: Mapping[str, str]) -> str:
    names = defaultdict(list)
    for name, role in roles.items():
        names[role].append(name)
    rows = [(role, some(group, MOST_NAMES)) for role, group in names.items()]
    return "\n".join([f"{heading} (--sensors and --ignore override this):", *_aligned(rows)])


def summary(job: Job) -> str:
    tally = job.streams.tally
    flags: Counter[str] = Counter()
    causes: dict[str, Counter[str]] = defaultdict(Counter)
    for (sensor, flag, cause), count in tally.flags.items():
        flags[flag] += count
        causes[sensor][cause] += count
    streams = len(job.streams.by_name)
    among = f" in {streams:,} streams" if streams > 1 else ""
    lines = [
        f"Records: {tally.rows.total():,}{among}. {_counts(tally.rows, Status)}".strip(),
        f"Readings flagged: {flags.total():,}. {_counts(flags, Flag)}".strip(),
    ]
    worst = sorted(causes, key=lambda sensor: -causes[sensor].total())
    lines += _aligned([(sensor, _counts(causes[sensor])) for sensor in worst[:MOST_SENSORS]])
    if worst[MOST_SENSORS:]:
        lines.append(f"  and {len(worst) - MOST_SENSORS:,} more")
    if set(+tally.rows) == {"warming_up"}:
        lines.append("Too few records to learn from. For a short file, give --model from `fit`.")
    if tally.passed.total():
        lines.append(f"Passed through unjudged: {_counts(tally.passed)}")
    if job.dead.count:
        place = f"in {job.dead.path}" if job.dead.path else "above"
        lines.append(f"Dead letters: {job.dead.count:,} ({_counts(tally.dead)}), {place}.")
    return "\n".join(lines)


def _counts(counts: Counter[str], order: type[Status | Flag] | None = None) -> str:
    words = [code.name.lower() for code in order] if order else dict(counts.most_common())
    return ", ".join(f"{counts[word]:,} {word.replace('_', ' ')}" for word in words if counts[word])


def _aligned(rows: Sequence[tuple[str, str]]) -> list[str]:
    width = min(max((len(head) for head, _ in rows), default=0), 30)
    return [printable(f"  {head:{width}}  {text}") for head, text in rows]
