"""A folder as the store of the state: one SQLite file, and a lock."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from streamfilter.base.errors import StreamfilterError, UserError

FILE = "state.sqlite"


class FolderStore:
    limit = 1 << 20

    def __init__(self, folder: str) -> None:
        """Make the folder if need be, and keep any other service out of it until `close`."""
        self.name, path = f"{folder!r} (mqtt.state)", Path(folder)
        with _using(folder):
            path.mkdir(0o700, parents=True, exist_ok=True)
            self._lock = sqlite3.connect(path / "lock", timeout=1)
            self._lock.execute("BEGIN EXCLUSIVE")
            self._file = sqlite3.connect(path / FILE, check_same_thread=False)
            self._file.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                "CREATE TABLE IF NOT EXISTS state (key BLOB PRIMARY KEY, value BLOB NOT NULL)"
            )
        self._folder = folder

    def read(self) -> dict[bytes, bytes]:
        return read_state(self._folder)

    def write(self, changes: Iterable[tuple[bytes, bytes | None]]) -> int:
        written = 0
        try:
            with self._file as file:
                for key, value in changes:
                    if value is None:
                        file.execute("DELETE FROM state WHERE key = ?", [key])
                    else:
                        file.execute("REPLACE INTO state VALUES (?, ?)", [key, value])
                    written += len(key) + len(value or b"")
        except sqlite3.Error as error:  # each retry would repeat the output
            raise StreamfilterError(f"cannot write the state in {self.name}: {error}.") from None
        return written

    def close(self) -> None:
        self._file.close()
        self._lock.close()


def read_state(folder: str) -> dict[bytes, bytes]:
    """As of the last commit, whether or not the service runs."""
    path = Path(folder, FILE)
    with _using(folder):
        if not path.exists():
            raise FileNotFoundError(0, "it holds no state. Start the service with this file first")
        with closing(sqlite3.connect(path)) as file:
            return dict(file.execute("SELECT key, value FROM state"))


@contextmanager
def _using(folder: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", error)
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            cause = "another service has it. On MQTT, run one replica"
        raise UserError(f"mqtt.state: cannot use the folder {folder!r}: {cause}.") from None
