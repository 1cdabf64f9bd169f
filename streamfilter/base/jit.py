"""How kernels are compiled, and where the machine code is kept."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])
PACKAGE = Path(__file__).parent.parent
OPTIONS: dict[str, Any] = {"error_model": "numpy"}
SUMS = {"reassoc", "contract"}


@cache
def _cache_folder(subpackage: str) -> Path | None:
    """A writable folder named after the source of its kernels, or None on a read-only system.

    Numba notices a change to a kernel's own file, but not to the kernels that it calls.
    """
    sources = [path.read_bytes() for path in sorted((PACKAGE / subpackage).rglob("*.py"))]
    compiled = [s for s in sources if b"base.jit import" in s or b"(Record):" in s]
    shared = [(PACKAGE / "base" / name).read_bytes() for name in ("jit.py", "verdicts.py")]
    digest = hashlib.sha256(b"".join(compiled + shared)).hexdigest()[:16]
    user_cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    root = os.environ.get("NUMBA_CACHE_DIR") or f"{user_cache}/streamfilter"
    try:
        folder = Path(root, digest).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):
        return None
    return folder


class _Notice(event.Listener):
    """Says once why the first run is slow."""

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith(PACKAGE.name):
            _announce()

    def on_end(self, ended: event.Event) -> None:
        pass


@cache
def _announce() -> None:
    later = "Later runs skip this."
    if not _cache_folder("base"):
        later = "Set NUMBA_CACHE_DIR to a writable folder."
    print(f"streamfilter: compiling for this machine, up to a minute. {later}", file=sys.stderr)


event.register("numba:compile", _Notice())


def _compile(function: F, **options: Any) -> F:
    config: Any = numba.config
    folder = _cache_folder(function.__module__.split(".")[1])
    shared, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        return numba.njit(cache=bool(folder), nogil=True, **OPTIONS, **options)(function)
    finally:
        config.CACHE_DIR = shared


def kernel(function: F) -> F:
    """Compile with strict floating point."""
    return _compile(function)


def summing_kernel(function: F) -> F:
    """Compile a loop of sums, which may be reordered to vectorise. NaN keeps its meaning."""
    return _compile(function, fastmath=SUMS)


def inline(function: F) -> F:
    """Let kernels call a function, which stays plain Python for other callers.

    It is always inlined, as a separate copy could round otherwise when loaded from the cache.
    """
    return register_jitable(fastmath=SUMS, forceinline=True, **OPTIONS)(function)
