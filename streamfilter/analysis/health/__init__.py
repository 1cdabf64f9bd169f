"""Each sensor's maintenance indicators, from a cleaned file of any length."""

from collections.abc import Iterator

from streamfilter.analysis.document import Findings
from streamfilter.analysis.health.account import Account, Period
from streamfilter.analysis.health.flags import Flags
from streamfilter.analysis.health.messages import MessageFlags
from streamfilter.analysis.health.tables import table_flags
from streamfilter.base.errors import UserError
from streamfilter.config.settings import Settings
from streamfilter.files.source import Source
from streamfilter.files.tables import TableReader


def assess(path: str, settings: Settings, lasting: int, period: Period, detect: bool) -> Findings:
    """Every sensor's indicators, in records. The largest share of downtime comes first."""
    accounts: dict[tuple[str, str | None], Account] = {}
    for flags in _read(path, settings, detect):
        if (key := (flags.stream, flags.tag)) not in accounts:
            accounts[key] = Account(lasting, period, settings.file.dates)
        accounts[key].add(flags)
    if not accounts:
        raise UserError("the file has no records.")
    sensors = [row for (stream, _), each in accounts.items() for row in each.indicators(stream)]
    sensors.sort(key=lambda row: (-row["downtime"] / row["records"], -row["failures"]))
    mixed = any(account.mixed for account in accounts.values())
    return {"unit": "records", "lasting": lasting, "stamps_repeat": mixed, "sensors": sensors}


def _read(path: str, settings: Settings, detect: bool) -> Iterator[Flags]:
    with Source(path, settings.file) as source:
        if source.kind == "jsonl":
            yield from MessageFlags(source, settings, detect)
        else:
            for table in TableReader(source):
                yield from table_flags(table, source.name, settings)
