"""Each sensor's maintenance indicators, from a cleaned file of any length."""

from collections.abc import Iterator

from streamfilter.analysis.document import Figures
from streamfilter.analysis.health.flags import Flags
from streamfilter.analysis.health.history import Period, SensorHistory
from streamfilter.analysis.health.message_flags import MessageFlags
from streamfilter.analysis.health.table_flags import table_flags
from streamfilter.base.errors import UserError
from streamfilter.config.settings import Settings
from streamfilter.files.added_columns import NOT_CLEANED, verdict_columns
from streamfilter.files.input_file import InputFile
from streamfilter.files.structure import find_structure
from streamfilter.files.table_reader import TableReader


def assess(path: str, settings: Settings, lasting: int, period: Period, detect: bool) -> Figures:
    """Every sensor's indicators, in records. The largest share of downtime comes first."""
    histories: dict[tuple[str, str | None], SensorHistory] = {}
    for flags in _read(path, settings, detect):
        if (key := (flags.stream, flags.tag)) not in histories:
            histories[key] = SensorHistory(lasting, period, settings.file.dates)
        histories[key].add(flags)
    if not histories:
        raise UserError("the file has no records.")
    sensors = [row for (stream, _), each in histories.items() for row in each.indicators(stream)]
    sensors.sort(key=lambda row: (-row["downtime"] / row["records"], -row["failures"]))
    mixed = any(history.mixed for history in histories.values())
    return {"unit": "records", "lasting": lasting, "stamps_repeat": mixed, "sensors": sensors}


def _read(path: str, settings: Settings, detect: bool) -> Iterator[Flags]:
    with InputFile(path, settings.file) as source:
        if source.kind == "jsonl":
            yield from MessageFlags(source, settings, detect)
        else:
            reader = TableReader(source, settings)
            names = reader.first.column_names
            if not (added := verdict_columns(set(names))):
                raise UserError(f"{source.name} {NOT_CLEANED}")
            structure = find_structure(reader, settings, [n for n in names if n not in added])
            for table in reader:
                yield from table_flags(table, source.name, *structure)
