"""Starting the program."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .results import Results, load

BAD_INPUT = 2  # The program's exit code.


class RunError(RuntimeError):
    """The program refused its input, or ended without results."""


def program() -> Path:
    """A wheel holds the installation. Otherwise this package lies in one, under lib/."""
    package = Path(__file__).absolute().parent
    prefix = package / "prefix" if (package / "prefix").is_dir() else package.parents[3]
    return prefix / "bin/bench-host"


def environment() -> dict[str, str]:
    """Kernels, modules and frameworks run in this Python, unless the user has named another."""
    return {"BENCH_HOST_PYTHON": sys.executable, **os.environ}


def as_yaml(value: Any) -> str:
    """JSON is YAML, in which no text can be taken for anything else."""
    return json.dumps(value, default=os.fspath, ensure_ascii=False)


def run(
    scenario: str | os.PathLike[str] | Mapping[str, Any],
    settings: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    options: Sequence[str] = (),
) -> Results:
    """Runs a scenario, prints its report, and returns its results.

    `scenario` is a file, a shipped scenario's name, a model, or a scenario's content, whose paths
    are relative to the working folder. Each of `settings` is a `--set`, and `options` are further
    words for the command line. Without `out`, the results go to a new folder under `results`.

    A cell that is wrong or fails raises nothing: its row has the status and the reason.
    """
    words = [f"--set={key}={as_yaml(value)}" for key, value in (settings or {}).items()]
    words += [*options, *([] if out is None else [f"--out={os.fspath(out)}"])]
    if not isinstance(scenario, Mapping):
        return run_words([os.fspath(scenario), *words])
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".yaml", dir=".") as file:
        file.write(as_yaml({"name": "scenario", **scenario}))
        file.flush()
        return run_words([file.name, *words])


def run_words(words: Sequence[str]) -> Results:
    """The output passes through `print`, so that a notebook shows it."""
    lines = []
    with subprocess.Popen(
        [program(), *words],
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="surrogateescape",
    ) as process:
        for line in process.stdout or ():
            lines.append(line.removesuffix("\n"))
            print(os.fsencode(line).decode(errors="replace"), end="")
    # A run ends by printing its folder.
    if process.returncode == BAD_INPUT or not lines or not os.path.isdir(lines[-1]):
        raise RunError(lines[-1] if lines else f"bench-host ended with {process.returncode}")
    return load(lines[-1])
