"""The columns that cleaning added to a table."""

from collections.abc import Collection

from streamfilter.codecs.quality import OF_A_ROW, OF_A_SENSOR


def judged_sensors(columns: Collection[str]) -> list[str]:
    """The sensors that a cleaned table has verdicts on."""
    flagged = (name.removesuffix(".flag") for name in columns if name.endswith(".flag"))
    return [sensor for sensor in flagged if f"{sensor}.cause" in columns]


def verdict_fields(columns: Collection[str]) -> list[str]:
    """The prefixes, such as "quality", under which a cleaned table has verdicts on its rows."""
    fields = (name.removesuffix(".status") for name in columns if name.endswith(".status"))
    return [field for field in fields if f"{field}.p_value" in columns]


def verdict_columns(columns: Collection[str]) -> set[str]:
    """The columns that cleaning added."""
    added = {f"{sensor}.{word}" for sensor in judged_sensors(columns) for word in OF_A_SENSOR}
    return added | {f"{field}.{word}" for field in verdict_fields(columns) for word in OF_A_ROW}
