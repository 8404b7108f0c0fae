"""An installation with few plugins, which starts ten times as fast as one that loads cuDNN."""

import atexit
import shutil
import tempfile
from pathlib import Path

from program import PROGRAM

PLUGINS = "lib/bench-host/plugins"
KEPT = "cpu", "mpi", "onednn", "pytorch", "reference", "set_to_none", "sgd_cpu"


def slim_program(*further_plugins: str) -> Path:
    built = PROGRAM.parents[1]
    prefix = Path(tempfile.mkdtemp(prefix="bench host "))
    atexit.register(shutil.rmtree, prefix)
    for folder in "bin", PLUGINS:
        (prefix / folder).mkdir(parents=True)
    (prefix / "share").symlink_to(built / "share")
    for file in (built / PLUGINS).iterdir():
        if file.stem in KEPT + further_plugins:
            (prefix / PLUGINS / file.name).symlink_to(file)
    return Path(shutil.copy(PROGRAM, prefix / "bin"))
