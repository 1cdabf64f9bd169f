"""The trained gates. benchmarks/train_gates.py rebuilds them."""

from pathlib import Path

import numpy as np

from streamfilter.filter.step.state import GATE, QUESTIONS

PATH = Path(__file__).with_name("gates.npz")
GATES = np.zeros(QUESTIONS, GATE)
with np.load(PATH) as stored:
    for name in stored:
        GATES[name] = stored[name]
