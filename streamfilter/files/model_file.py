"""Model files: a filter's snapshot for each stream, by name. An unnamed stream is ""."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from streamfilter.base import archive
from streamfilter.base.errors import UserError
from streamfilter.files.atomic import atomic_write

KIND, VERSION = "model", 1


def save_model(path: Path | str, snapshots: Mapping[str, bytes]) -> None:
    with atomic_write(path) as file:
        file.write(archive.pack(KIND, VERSION, dict(snapshots)))


def load_model(path: Path | str) -> dict[str, bytes]:
    try:
        content = archive.unpack(KIND, VERSION, Path(path).read_bytes())
        return msgspec.convert(content, dict[str, bytes])
    except OSError as error:
        raise UserError(
            f"cannot read the model {path}: {error.strerror}. `streamfilter fit` makes one."
        ) from None
    except (UserError, msgspec.MsgspecError) as error:
        raise UserError(f"{path}: {error}") from None
