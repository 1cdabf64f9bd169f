"""The wheel, installed away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.service.rig import messages

ROOT = Path(__file__).parents[2]
READ_ONLY = ["unshare", "-rm", "sh", "-c", 'mount -o remount,bind,ro / && exec "$@"', "sh"]


def files(package):
    found = (path for path in package.rglob("*") if path.is_file())
    return {path.relative_to(package) for path in found if "__pycache__" not in path.parts}


def test_the_wheel_is_complete_and_serves_where_nothing_can_be_written(make_rig, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "streamfilter", source / "streamfilter")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, source]
    subprocess.run(pip, check=True, capture_output=True)
    shutil.rmtree(source)
    assert files(site / "streamfilter") == files(ROOT / "streamfilter")

    # Where the system allows no private mounts, only the home folder is out of reach.
    mounts = shutil.which("unshare") and subprocess.run([*READ_ONLY, "true"]).returncode == 0
    command = [*READ_ONLY * bool(mounts), site / "bin" / "streamfilter"]
    rig = make_rig()
    rig.send(sent := messages(400))
    # OPENBLAS_CORETYPE, for one, chooses the routines that decide a p-value's last digits.
    kept = {name: v for name, v in os.environ.items() if name.startswith(("PATH", "OPENBLAS_"))}
    replica = rig.start(
        command=command, cwd="/", env=kept | {"PYTHONPATH": site, "HOME": os.devnull}
    )
    rig.drain()
    replica.stop()
    assert rig.outputs() == rig.expected(sent)
