"""The backend `python`. Kernels run in the Python that runs this file."""

import importlib.util
import json
import os
import re
import subprocess
import sys
import unittest
from typing import Any

from program import PROGRAM, SOURCE, InFolder, main, skip_without

skip_without("numpy")
os.environ.update(BENCH_HOST_PYTHON=sys.executable, OMP_NUM_THREADS="1")

BUILD = PROGRAM.parents[1]
HEAD = "import numpy as np\nfrom bench_host import kernels\n"
RELU = "@kernels.numpy('relu'{})\ndef relu(x, y):\n    {}\n"
RECTIFY = "np.maximum(x, 0, out=y)"
NETWORK = """
input: [3, 6, 6]
classes: 4
layers:
  - conv: {name: first, out: 5, kernel: 3}
  - batch_norm: {name: norm}
  - relu: {name: act1}
  - conv: {name: second, out: 8, kernel: 3, bias: true}
  - relu: {name: act2}
  - linear: {name: head, out: classes}
"""


def one_line(text: str) -> str:
    return " ".join(text.split())


def own_groups(cell: Any) -> list[str]:
    groups = [group for group in cell["launch_groups"] if group["backend"] == "python"]
    return [f"{group['engine']} {group['nodes'][0]['layer']}" for group in groups]


class WithKernels(InFolder):
    def backend(self, name: str, source: str, **options: Any) -> dict[str, Any]:
        (self.folder / f"{name}.py").write_text(HEAD + source, encoding="utf-8")
        return {"name": "python", "file": f"{name}.py", "rest": "reference", **options}

    def compare(self, *backends: Any, code: int = 0, **settings: Any) -> Any:
        (self.folder / "net.yaml").write_text(NETWORK)
        return self.cells(code, model="net.yaml", batch=4, matrix={"backend": backends}, **settings)


def blocks_under(heading: str) -> list[tuple[str, str]]:
    """The tutorial's fenced blocks, each with its language."""
    page = (SOURCE / "docs/python.md").read_text(encoding="utf-8")
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"```(\w+)\n(.*?)```", section, re.S)


class Tutorial(InFolder):
    @unittest.skipUnless(importlib.util.find_spec("pandas"), "there is no pandas")
    @unittest.skipUnless(
        (BUILD / "lib/bench-host/plugins/onednn.so").exists(), "there is no onednn"
    )
    def test_its_script_prints_a_row_for_each_batch(self) -> None:
        ((_, script),) = blocks_under("Run a scenario")
        printed = subprocess.check_output(
            [sys.executable, "-Bc", script],
            cwd=self.folder,
            env={**os.environ, "PYTHONPATH": str(BUILD / "lib/bench-host/python")},
            text=True,
        )
        self.assertRegex(one_line(printed), r"step_ms.median 0 1 True [\d.]+ 1 4 True [\d.]+$")

    def test_its_commands_print_what_the_page_shows(self) -> None:
        blocks = blocks_under("Write a kernel")
        steps = {"sh": "{}", "python": "cat >> kernels.py <<'END'\n{}END\n", "text": "echo @@\n"}
        done = subprocess.run(
            ["bash", "-ec", "".join(steps[kind].format(text) for kind, text in blocks)],
            cwd=self.folder,
            env={**os.environ, "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stdout)
        shown = [text for kind, text in blocks if kind == "text"]
        for lines, printed in zip(shown, done.stdout.split("@@")[:-1], strict=True):
            for line in lines.splitlines():
                self.assertIn(line, one_line(printed))


class Kernels(WithKernels):
    def test_fused_runs_state_and_accumulated_gradients_are_verified(self) -> None:
        source = """
@kernels.numpy("batch_norm", "relu", view="rows")
def norm(x, gamma, beta, running_mean, running_var, hidden, mean, invstd, y, **attributes):
    assert hidden is None and not x.flags.writeable
    momentum = attributes["batch_norm_momentum"]
    mean[...] = x.mean(0)
    invstd[...] = (x.var(0) + attributes["batch_norm_eps"]) ** -0.5
    running_mean += momentum * (mean - running_mean)
    running_var += momentum * (x.var(0, ddof=1) - running_var)
    y[...] = np.maximum((x - mean) * invstd * gamma + beta, 0)

@kernels.numpy("bias_backward", view="nhwc", when=lambda node: node.inputs[0].shape[3] == 8)
def bias(dy, dbias):
    dbias[...] = dy.sum((0, 1, 2))
"""
        source += RELU.format("", RECTIFY)
        (cell,) = self.compare(self.backend("k", source), accumulate_steps=2)
        self.assertTrue(cell["verified"])
        self.assertEqual(own_groups(cell), ["k.py:norm norm", "k.py:relu act2", "k.py:bias second"])

    def test_each_fault_ends_its_own_cell_with_the_cause(self) -> None:
        cases = {
            "raises": (RELU.format("", "1 / 0"), "failed", "raises.py:5: relu, on act1: ZeroDiv"),
            "exits": (RELU.format("", "raise SystemExit"), "failed", "SystemExit"),
            "syntax": ("def f(:\n", "failed", "SyntaxError"),
            "empty": ("", "failed", "declares no kernel"),
            "wrong": (RELU.format("", "y[...] = abs(x)"), "wrong", "(relu by wrong.py:relu)"),
            "half": (RELU.format(", dtypes='fp16'", RECTIFY), "unsupported", "the type is fp32"),
            "typo": ("kernels.numpy('rellu')(print)", "unsupported", 'did you mean "relu"'),
            "short": ("kernels.numpy('relu')(lambda x: x)", "unsupported", "(input1, output1)"),
        }
        backends = [self.backend(name, case[0]) for name, case in cases.items()]
        absent = {**backends[0], "python": "/no/python"}
        *cells, no_python, last = self.compare(*backends, absent, "reference", code=1)
        for cell, (_, status, reason) in zip(cells, cases.values(), strict=True):
            self.assertEqual(cell["status"], status, cell["reason"])
            self.assertIn(reason, cell["reason"])
        self.assertIn('raises.py", line 5, in relu', self.printed)
        self.assertIn("/no/python could not be started", no_python["reason"])
        self.assertTrue(last["verified"])

    def test_a_kernel_that_takes_nothing_is_reported(self) -> None:
        backend = self.backend(
            "k", RELU.format("", RECTIFY) + "kernels.numpy('relu', 'erf')(print)"
        )
        (cell,) = self.compare(backend)
        self.assertIn("idle_kernel", [warning["kind"] for warning in cell["warnings"]])
        printed = self.call("check", "k.py", "--device", "cpu", "--filter", "every", code=1)
        self.assertIn("nowhere do the ops relu + erf follow each other", one_line(printed))

    def test_the_file_is_relative_to_the_scenario_and_resuming_notices_an_edit(self) -> None:
        (self.folder / "helper.py").write_text("")
        source = "import helper\n" + RELU.format("", RECTIFY)
        self.compare(self.backend("ké", source, device="cpu", rest="auto"))
        (self.folder / "moved").mkdir()
        for name in ("s.yaml", "net.yaml", "ké.py", "helper.py"):
            (self.folder / name).rename(self.folder / "moved" / name)
        self.call("moved/s.yaml", "--out", "r", "--resume")
        for edited in (self.folder / "moved/ké.py", self.folder / "moved/helper.py"):
            before = edited.read_bytes()
            edited.write_bytes(before + b"x = 1\n")
            printed = self.call("moved/s.yaml", "--out", "r", "--resume", code=2)
            self.assertIn("the file of the backend", one_line(printed))
            edited.write_bytes(before)

    def test_a_kernel_that_cannot_be_captured_is_named(self) -> None:
        if importlib.util.find_spec("torch") is None:
            self.skipTest("there is no torch")
        os.environ["BENCH_HOST_PLUGIN_PATH"] = str(BUILD / "tests/failing_capture")
        self.addCleanup(os.environ.pop, "BENCH_HOST_PLUGIN_PATH")
        source = RELU.replace("numpy", "torch")
        captured = self.backend("k", source.format("", "y.copy_(x.relu())"))
        eager = self.backend("eager", source.format(", capture=False", "y.copy_(x.relu())"))
        refused, cell = self.compare(captured, eager, code=1, amp="O3", precision="bf16")
        self.assertIn("k.py:relu cannot be captured", refused["reason"])
        self.assertTrue(cell["verified"])
        self.assertFalse(cell["graph_replay"])


@unittest.skipUnless(importlib.util.find_spec("triton"), "there is no triton")
class Triton(InFolder):
    def test_the_template_is_replayed_in_a_vision_transformer(self) -> None:
        if not os.path.exists("/dev/nvidiactl"):
            self.skipTest("there is no GPU")
        self.call("new-plugin", "backend", "mine", "--language", "python", "--device", "gpu")
        self.call("check", "mine/kernels.py", "--device", "gpu")
        self.call("mine/scenario.yaml", "--strict", "--out", "r")
        cell = json.loads((self.folder / "r/results.json").read_text())["cells"][1]
        self.assertTrue(cell["verified"] and cell["graph_replay"])
        self.assertEqual(len(own_groups(cell)), 50)


if __name__ == "__main__":
    main()
