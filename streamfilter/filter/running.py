"""Call the compiled step on a filter's memory."""

import threading

import numpy as np

from streamfilter.base.arrays import Ints
from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Verdicts
from streamfilter.filter import step
from streamfilter.filter.detection import weights
from streamfilter.filter.memory import Memory
from streamfilter.filter.prediction.isolation import Workspace

NOT_HELD, NOT_CENSORED = np.empty((0, 0), np.bool_), np.empty((0, 0), np.int8)
NO_REVISIONS = np.empty((0, 0, 0), np.int64)
REAL, SIGN = np.dtype(float), np.dtype(np.int8)


class Scratch(threading.local):
    """The step's working space, which all of a thread's streams share."""

    def __init__(self) -> None:
        self.workspace = np.zeros(1, Workspace.dtype).view(np.uint8)
        self.classifiers = weights.load().view(np.uint8)
        self.examples = np.empty((0, 0))  # for training: give it rows, and the step fills them


scratch = Scratch()


def run(
    memory: Memory,
    rows: RowBatch,
    first: int,
    stop: int,
    out: Verdicts,
    revisions: Ints = NO_REVISIONS,
) -> int:
    """Judge rows `first` to `stop` into `out`. Returns how many were live, and not late."""
    times, values, held, censored = rows
    held = NOT_HELD if held is None else _plain(held.reshape(values.shape), NOT_HELD.dtype)
    bounds = NOT_CENSORED if censored is None else _plain(censored.reshape(values.shape), SIGN)
    live, filled = step.run(
        *(_plain(times, REAL), _plain(values, REAL), held, bounds, first, stop),
        *(memory.state, memory.window, scratch.workspace, scratch.classifiers),
        *(scratch.examples, revisions, out),
    )
    if filled:
        scratch.examples = scratch.examples[filled:]
    return live


def _plain(array: np.ndarray, kind: np.dtype) -> np.ndarray:
    """The one layout that the step is compiled for."""
    return array if array.dtype is kind and array.flags.carray else np.array(array, kind, order="C")
