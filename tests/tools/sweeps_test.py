"""Long sweeps lose nothing: hangs, signals, kills, a full disk, and shards."""

import json
import os
import random
import resource
import signal
import subprocess
import time
import unittest
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from program import PROGRAM, InFolder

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
HANGS = ["--set", "matrix.backend=[reference, {name: faulty, fault: hang}]"]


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


class Sweeps(InFolder):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "net.yaml").write_text(MODEL)
        (self.folder / "s.yaml").write_text(SCENARIO)

    def start(self, *arguments: str, most_bytes: int = 0) -> subprocess.Popen[str]:
        def prepare() -> None:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            if most_bytes:
                resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

        return subprocess.Popen(
            [PROGRAM, *arguments, "--plugin-dir", PROGRAM.parent.parent / "tests/plugins"],
            cwd=self.folder,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=prepare,
        )

    def finish(self, *arguments: str, code: int = 0, most_bytes: int = 0) -> str:
        with self.start(*arguments, most_bytes=most_bytes) as process:
            text = process.communicate()[0]
        self.assertEqual(process.returncode, code, text)
        return text

    def results(self, name: str = "r") -> Any:
        file = self.folder / name / "results.json"
        return json.loads(file.read_text()) if file.exists() else {"cells": [], "complete": False}

    def times(self, name: str = "r") -> dict[str, Any]:
        return {cell["id"]: cell["step_ms"] for cell in self.results(name)["cells"]}

    def test_a_hang_costs_its_own_cell(self) -> None:
        self.finish("s.yaml", "--out=r", *HANGS, "--set=batch=2", "--set=timeout=2", code=1)
        good, hung = self.results()["cells"]
        self.assertEqual((good["status"], hung["status"]), ("ok", "failed"))
        self.assertIn('timeout of 2 s at the stage "compiling and tuning"', hung["reason"])
        self.assertEqual(workers_in(self.folder), [])

    def test_a_signal_leaves_reports_of_what_is_finished(self) -> None:
        hangs = "{batch: 3, timeout: 60, backend: {name: faulty, fault: hang}}"
        cases = f"cases=[{{batch: 2, backend: reference}}, {hangs}]"
        (self.folder / "s.yaml").write_text(SCENARIO.partition("matrix")[0])
        for number in signal.SIGINT, signal.SIGTERM:
            with self.start("s.yaml", "--out", number.name, "--set", cases) as process:
                self.assertTrue(wait_until(partial(self.times, number.name)))
                os.killpg(process.pid, number)
                self.assertIn("1 of 2 cells are done", process.communicate()[0])
            self.assertEqual(process.returncode, -number)
            self.assertEqual([c["status"] for c in self.results(number.name)["cells"]], ["ok"])
            self.assertIn("did not reach", (self.folder / number.name / "report.md").read_text())
            self.assertEqual(workers_in(self.folder), [])

    def test_a_hung_worker_dies_with_the_host(self) -> None:
        with self.start(
            "s.yaml", "--out=r", *HANGS, "--set=timeout=30", "--set=batch=2"
        ) as process:
            self.assertTrue(any("fault=hang" in line for line in process.stdout or ()))
            self.assertTrue(any("compiling" in line for line in process.stdout or ()))
            self.assertIn("another run", self.finish("s.yaml", "--out=r", "--force", code=2))
            process.kill()
        self.assertTrue(wait_until(lambda: not workers_in(self.folder)))

    def test_fifty_kills_lose_no_finished_cell(self) -> None:
        began = time.monotonic()
        self.finish("s.yaml", "--out=whole")
        whole = time.monotonic() - began
        moments = random.Random(0)
        sweep = midway = 0
        for _ in range(50):
            name = f"r{sweep}"
            before = self.times(name)
            with self.start("s.yaml", "--out", name, "--resume") as process:
                time.sleep(moments.uniform(0, whole))
                process.kill()
                process.communicate()
            after = self.times(name)
            self.assertEqual(before, {cell: after.get(cell) for cell in before})
            midway += 0 < len(after) < 6
            if self.results(name)["complete"]:
                self.assertEqual(list(after), list(self.times("whole")))
                sweep += 1
        self.assertGreater(midway, 0)
        self.finish("s.yaml", "--out", f"r{sweep}", "--resume")
        self.assertEqual(list(self.times(f"r{sweep}")), list(self.times("whole")))
        self.assertTrue(wait_until(lambda: not workers_in(self.folder)))

    def test_resuming_refuses_a_change(self) -> None:
        self.assertIn("no results in results/sweep", self.finish("s.yaml", "--resume", code=2))
        self.finish("s.yaml")
        again = self.finish("s.yaml", "--resume")
        self.assertIn("6 of 6 cells are done", again)
        self.assertNotIn("warming up", again)
        for change, message in ("--set=seed=1", '"seed"'), ("--filter=batch=2", "--filter"):
            self.assertIn(message, self.finish("s.yaml", "--resume", change, code=2))
        (self.folder / "net.yaml").write_text(MODEL.replace("kernel: 3", "kernel: 1"))
        self.assertIn("a model's file", self.finish("s.yaml", "--resume", code=2))
        self.assertIn("one of the two", self.finish("s.yaml", "--resume", "--force", code=2))

    def test_a_full_disk_leaves_results_that_can_be_resumed(self) -> None:
        command = "s.yaml", "--out=r", "--set=verify=false"
        self.assertIn(
            "cannot write r/results.json", self.finish(*command, code=1, most_bytes=12_000)
        )
        self.assertIn(len(self.times()), range(1, 6))
        self.finish(*command, "--resume")
        self.assertEqual(len(self.times()), 6)

    def test_shards_keep_groups_whole_and_join_into_one_run(self) -> None:
        for index in range(1, 5):
            self.finish("s.yaml", f"--shard={index}/4", f"--out=s{index}")
        batches = [[cell["batch"] for cell in self.results(f"s{i}")["cells"]] for i in range(1, 5)]
        self.assertEqual(batches, [[2, 2], [3, 3], [4, 4], []])
        self.finish("report", "s3", "s1", "s4", "s2", "--out=all")
        joined = self.results("all")
        self.assertTrue(joined["complete"])
        self.assertNotIn("runs", joined)
        self.assertEqual([cell["batch"] for cell in joined["cells"]], [2, 2, 3, 3, 4, 4])
        self.finish("report", "s1", "s3", "--out=some")
        self.assertFalse(self.results("some")["complete"])
        self.assertIn("only these were joined: 1, 3", self.results("some")["notes"][-1])
        for bad in "0/4", "5/4", "1", "a/b":
            self.assertIn("from 1 to N", self.finish("s.yaml", "--shard", bad, code=2))


if __name__ == "__main__":
    unittest.main()
