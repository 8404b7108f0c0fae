"""A sweep of six quick cells, and the means to start it, disturb it and read its results."""

import json
import os
import resource
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from program import PROGRAM, InFolder
from slim import slim_program

Limits = Sequence[tuple[int, int]]

BUILT_TESTS = PROGRAM.parent.parent / "tests"
VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}
MODEL = (
    "{input: [3, 8, 8], classes: 4, layers: [conv: {out: 4, kernel: 3}, relu, linear: {out: 4}]}"
)
SCENARIO = """
name: sweep
model: net.yaml
explain: false
measure: {steps: 1, warmup: 0}
matrix: {batch: [2, 3, 4], backend: [reference, {name: reference, label: again}]}
"""


def workers_in(folder: Path) -> list[str]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").resolve() == folder.resolve() and (
                process / "cmdline"
            ).read_bytes():
                found.append(process.name)
        except OSError:
            pass
    return found


def wait_until(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return bool(condition())


class SmallSweep(InFolder):
    """The folder holds SCENARIO as s.yaml, and the faulty plugins can be named."""

    program = slim_program()

    def setUp(self) -> None:
        super().setUp()
        (self.folder / "net.yaml").write_text(MODEL)
        (self.folder / "s.yaml").write_text(SCENARIO)

    def start(self, *arguments: str, limits: Limits = ()) -> subprocess.Popen[str]:
        def prepare() -> None:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            for kind, most in limits:
                resource.setrlimit(kind, (most, most))

        return subprocess.Popen(
            [self.program, *arguments, "--plugin-dir", BUILT_TESTS / "plugins"],
            cwd=self.folder,
            env=os.environ | VARIABLES,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=prepare,
        )

    def finish(self, *arguments: str, code: int = 0, limits: Limits = ()) -> str:
        with self.start(*arguments, limits=limits) as process:
            text = process.communicate()[0]
        self.assertEqual(process.returncode, code, text)
        return text

    def results(self, name: str = "r") -> Any:
        file = self.folder / name / "results.json"
        return json.loads(file.read_text()) if file.exists() else {"cells": [], "complete": False}

    def times(self, name: str = "r") -> dict[str, Any]:
        return {cell["id"]: cell["step_ms"] for cell in self.results(name)["cells"]}
