"""The compiled loops also run as plain Python, for a debugger."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest

from tests.pipeline.formats import plant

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


@pytest.mark.parametrize("name", ["in.csv", "in.jsonl"])
def test_a_file_is_cleaned_without_compiling(name, tmp_path):
    frame = plant(200, 2, share=0)
    frame.loc[180, "s1"] = None
    frame.to_csv(tmp_path / "in.csv", index=False)
    frame.to_json(tmp_path / "in.jsonl", orient="records", lines=True)
    command = ["-m", "streamfilter", "clean", tmp_path / name, "-o", tmp_path / "out.csv"]
    subprocess.run(
        [sys.executable, *command], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True
    )
    out = pd.read_csv(tmp_path / "out.csv")
    assert out["s1.flag"][180] == "imputed"
    assert out["s1"][:150].tolist() == frame["s1"][:150].tolist()
