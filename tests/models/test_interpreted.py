"""The compiled loops also run as plain Python, for a debugger."""

import json
import os
import subprocess
import sys

import pytest

PROGRAM = """
import numpy as np
from streamfilter import QuasiBayesFilter, StudentMixture

rows = np.random.default_rng(0).normal(size=(60, 3))
rows[::7, 1], rows[::14, 2], rows[30, 0] = np.nan, np.nan, 1e9
found = [
    StudentMixture(2, dof=dof, n_init=1, max_iter=2, random_state=0).fit(rows).impute(rows)
    for dof in (None, np.inf)
]
print(np.ravel([*found, QuasiBayesFilter(rows).process(rows).value]).tolist())
"""


def test_the_results_are_the_same_without_compiling():
    compiled, interpreted = (
        subprocess.check_output(
            [sys.executable, "-c", PROGRAM], env=os.environ | {"NUMBA_DISABLE_JIT": off}
        )
        for off in "01"
    )
    assert json.loads(interpreted) == pytest.approx(json.loads(compiled), rel=1e-6)
