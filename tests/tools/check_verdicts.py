"""Checks the intervals on a GPU: a backend against itself, and against itself made 3% slower.

usage: check_verdicts.py BUILD_FOLDER OUT_FOLDER TRIALS BACKEND...

The backends take the trials in turn. Every cell is tuned on its own. To save time the cells are
not verified, so the verdict's rule is applied here, to the stored intervals.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

MARGIN = 1.01


def run(build: Path, folder: Path, backend: str, cases: list[dict[str, Any]]) -> Any:
    scenario = {
        "model": "resnet18_cifar",
        "batch": 128,
        "amp": "O1",
        "optimizer": {"name": "sgd", "momentum": 0.9},
        "verify": False,
        "explain": False,
        "cases": [
            {"backend": {"name": backend, "cache": False, "label": f"{backend} {number}"}, **case}
            for number, case in enumerate(cases)
        ],
    }
    folder.mkdir(parents=True)
    (folder / "scenario.yaml").write_text(json.dumps(scenario))
    command: list[Path | str] = [
        build / "bin/bench-host",
        folder / "scenario.yaml",
        "--out",
        folder,
    ]
    subprocess.run(
        [*command, "--plugin-dir", build / "tests/plugins"], check=True, capture_output=True
    )
    return json.loads((folder / "results.json").read_text())["cells"]


def main(build: Path, out: Path, trials: int, backends: list[str]) -> bool:
    step_ms = {
        name: run(build, out / name, name, [{}])[0]["step_ms"]["median"] for name in backends
    }
    false_alarms = found = 0
    for trial in range(trials):
        backend = backends[trial % len(backends)]
        delayed = {"grad_reset": {"name": "delay", "ms": 0.03 * step_ms[backend]}}
        cells = run(build, out / str(trial), backend, [{}, {}, delayed])
        twin, slow = (cell["versus"]["baseline"] for cell in cells[1:])
        false_alarms += twin["low"] > MARGIN or twin["high"] < 1 / MARGIN
        found += slow["high"] < 1 / MARGIN
        ratios = (f"{x['speedup']:.4f} ({x['low']:.4f} to {x['high']:.4f})" for x in (twin, slow))
        print(backend, *ratios, flush=True)
    print(f"Of {trials}: {false_alarms} twins were told apart, and {found} slowdowns were found.")
    return false_alarms <= trials / 20 and found >= trials * 19 / 20


if __name__ == "__main__":
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    sys.exit(not main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:]))
