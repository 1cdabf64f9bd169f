"""Logs on standard error: a JSON object a line, or plain text on a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime

REPEAT = 60.0  # seconds between warnings about the same trouble
STANDARD = {*vars(logging.makeLogRecord({})), "message"}


class Formatter(logging.Formatter):
    """Writes a record's `extra` as fields."""

    def __init__(self, plain: bool) -> None:
        super().__init__()
        self._plain = plain

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        head = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        fields = {name: value for name, value in vars(record).items() if name not in STANDARD}
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        if self._plain:
            return "  ".join([*head.values(), *(f"{name}={v!r}" for name, v in fields.items())])
        return json.dumps(head | fields, default=str)


def start_logging(level: str = "info") -> None:
    """The clients' own warnings repeat at every retry, so they show only under `debug`.

    Their debugging lines never show: those hold passwords and messages.
    """
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(plain=sys.stderr.isatty()))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("streamfilter").setLevel(level.upper())
    logging.getLogger("kafka").propagate = level == "debug"
