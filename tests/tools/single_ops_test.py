"""One op timed alone: what a sample holds, what is caught, and what the report says."""

import json
import subprocess
from typing import Any

from program import PROGRAM, InFolder, main

BUILT_TESTS = PROGRAM.parent.parent / "tests"
SMALL: dict[str, Any] = {
    "input": [6, 4, 5],
    "batch": 2,
    "backend": "reference",
    "measure": {"steps": 2, "warmup": 0, "max_time": 0.001},
}
NET = """
input: [3, 8, 8]
classes: 4
layers:
  - conv: {name: stem, out: 4, kernel: 3, pad: 1}
  - relu: {name: first}
  - conv: {name: body, out: 4, kernel: 3, pad: 1, repeat: 2}
  - relu: {name: second}
  - max_pool: {kernel: 2}
  - relu: {name: third}
  - linear: {out: classes}
"""
OF_NET: Any = SMALL | {"model": "net.yaml", "input": [3, 8, 8]}
# For the ops that have arguments without a default.
ARGUMENTS: dict[str, Any] = {
    "attention": {"heads": 2},
    "conv": {"out": 4, "kernel": 3},
    "conv_transpose": {"out": 4, "kernel": 2, "stride": 2},
    "group_norm": {"groups": 3},
    "linear": {"out": 4},
    "matmul": {"transpose_b": True},
    "max_pool": {"kernel": 2},
    "pad": {"before": [0, 1, 1]},
    "permute": {"order": [2, 0, 1]},
    "reduce": {"to": [6, 1, 1]},
    "reshape": {"to": [6, 1, 20]},
    "resize": {"scale": 2},
    "slice": {"size": 3},
}
# These are cut out and checked just as another op is, and each cell costs a process.
ALIKE = "affine elu erf exp gelu hard_sigmoid hard_swish leaky_relu mish sigmoid silu softplus tanh"
ALIKE += " adaptive_avg_pool adaptive_max_pool avg_pool log_softmax mean power rms_norm subtract"


def ops_in(cell: Any) -> list[str]:
    return [node["op"] for group in cell["launch_groups"] for node in group["nodes"]]


def passes_of(cell: Any) -> dict[str, Any]:
    return {one["name"]: one for one in cell["op"]["passes"]}


class WithNet(InFolder):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "net.yaml").write_text(NET)

    def plan(self, code: int = 0, **scenario: Any) -> str:
        (self.folder / "s.yaml").write_text(json.dumps(scenario))
        return self.call("s.yaml", "--dry-run", code=code)


class Alone(WithNet):
    def test_each_kind_of_op_is_verified_forward_and_backward(self) -> None:
        offered = self.plan(code=2, op="no_such_thing", **SMALL).split("Choose from: ")[1]
        names = set(offered.strip().rstrip(".").split(", "))
        self.assertGreater(len(names), 40)
        cases: list[Any] = [
            {"op": {"name": name, **ARGUMENTS.get(name, {})}}
            for name in sorted(names - {"embedding", "expand", *ALIKE.split()})
        ]
        cases += [
            {"op": {"name": "embedding", "count": 9, "out": 4}, "input": [7]},
            {"op": {"name": "expand", "to": [6, 2, 3]}, "input": [6]},
            {"op": {"name": "divide", "with": [6, 1, 1]}},
            {"op": {"name": "attention", "heads": 2, "with": [[6, 4, 3], [6, 4, 3], "mask"]}},
            {"op": "batch_norm", "task": "inference"},
            {"op": "batch_norm", "amp": "O2"},
            {"op": "layer_norm", "precision": "bf16"},
        ]
        cells = self.cells(cases=cases, **SMALL)
        self.assertEqual([cell["id"] for cell in cells if not cell["verified"]], [])
        self.assertEqual(len(cells), len(cases))
        forward_only = [cell["model"] for cell in cells if len(passes_of(cell)) == 1]
        self.assertEqual(forward_only, ["add", "batch_norm"])  # A sum's gradient is dy itself.

    def test_a_sample_holds_the_op_and_nothing_else(self) -> None:
        op = {"name": "conv", "out": 4, "kernel": 3, "bias": True}
        both, forward = self.cells(op=op, amp="O1", matrix={"task": ["train", "forward"]}, **SMALL)
        self.assertEqual(ops_in(forward), ["conv"])
        self.assertEqual(
            ops_in(both), ["conv", "conv_backward_weights", "bias_backward", "conv_backward_data"]
        )
        passes = passes_of(both)
        self.assertEqual(list(passes), ["forward", "wgrad", "dgrad"])
        x, weights, y = 2 * 6 * 4 * 5, 4 * 6 * 3 * 3, 2 * 4 * 2 * 3
        self.assertEqual({one["flops"] for one in passes.values()}, {2 * y * 6 * 3 * 3})
        self.assertEqual(passes["dgrad"]["bytes"], 2 * (x + weights + y))
        self.assertAlmostEqual(sum(one["ms"] for one in passes.values()), both["step_ms"]["median"])

    def test_arguments_and_inputs_are_axes(self) -> None:
        inputs = [[4, 6, 6], [8, 3, 3]]
        matrix = {"op": ["relu", "max_pool"], "op.kernel": [2, [1, 3]], "input": inputs}
        ids = self.plan(matrix=matrix, **SMALL).splitlines()
        self.assertEqual(
            [line.split(",")[0] for line in ids[::2]],
            ["op=relu", "op=max_pool:kernel=2", "op=max_pool:kernel=1x3"],
        )

    def test_the_flush_is_not_timed_and_passes_get_floors_and_kernel_times(self) -> None:
        scenario = {**SMALL, "op": "relu", "task": "forward", "cache": "flushed", "profile": True}
        (self.folder / "s.yaml").write_text(json.dumps(scenario | {"measure": {"steps": 3}}))
        (self.folder / "plugins").mkdir()
        (self.folder / "plugins/mock.so").symlink_to(BUILT_TESTS / "plugins/mock_profiler.so")
        self.call("s.yaml", "--out=r", "--plugin-dir=plugins", "--set=measure.max_time=0.001")
        (cell,) = json.loads((self.folder / "r/results.json").read_text())["cells"]
        # No memory writes and reads 256 MiB in half a millisecond on one core.
        self.assertLess(cell["step_ms"]["min"], 0.5)
        forward = passes_of(cell)["forward"]
        self.assertEqual(forward["bytes"], 2 * 4 * 2 * 6 * 4 * 5)
        rate = cell["ceilings"]["bytes_per_second"]
        self.assertAlmostEqual(forward["floor_ms"] * rate / 1000, forward["bytes"])
        self.assertEqual((forward["kernel_ms"], forward["kernels"]), (0.002, ["kernel"]))

    def test_mistakes_are_named(self) -> None:
        mistakes: list[tuple[dict[str, Any], str]] = [
            ({"op": "layernorm"}, 'Did you mean "layer_norm"?'),
            ({"op": {"name": "conv", "kernel": 3}}, '"out" is missing'),
            ({"op": {"name": "conv", "out": 4, "kernal": 3}}, 'Did you mean "kernel"?'),
            ({"op": {"name": "add", "with": [5, 1, 1]}}, "cannot join"),
            ({"op": {"name": "relu", "layer": "first"}}, "no model"),
            ({"op": "relu", "epochs": 1}, "takes no epochs"),
            ({"op": "relu", "cache": "cold"}, "flushed"),
            ({"model": "net.yaml", "cache": "flushed"}, "only for an op"),
            ({"model": "net.yaml", "op": "gelu"}, "net has no gelu, only conv, linear, max_pool"),
            ({"model": "net.yaml", "op": {"name": "conv", "out": 4}}, "the model gives"),
            ({"model": "net.yaml", "op": {"name": "relu", "layer": "frist"}}, '"first"?'),
        ]
        for change, message in mistakes:
            with self.subTest(message):
                self.assertIn(message, self.plan(code=2, **SMALL | change))
        self.assertIn("input: [", self.plan(code=2, op="relu", batch=1, backend="reference"))


class Faults(InFolder):
    def test_a_kernel_that_skips_work_in_any_launch_is_wrong(self) -> None:
        planted = {"path": str(BUILT_TESTS / "plugins/planted_cpu.so"), "plans": "all"}
        once = {"op": "layer_norm", "from": 9, "until": 9}
        unwritten = "is NaN or was not written in timed step 7"
        changed = "is not what it was before timing in timed step 7"
        faults: list[tuple[Any, str, str]] = [
            ({"fault": "gain", "op": "layer_norm"}, "layer_norm from", "is off by 0.03"),
            ({"fault": "skip", **once}, "layer_norm from", unwritten),
            ({"fault": "stale", **once}, "layer_norm from", changed),
            ({"fault": "last_sample", **once}, "layer_norm from", changed),
            ({"fault": "gain", **once, "size": 0.002}, "layer_norm from", changed),
            ({"fault": "stale", **once, "op": "layer_norm_backward"}, "input.grad from", changed),
        ]
        backends = [planted | options for options, _, _ in faults] + [planted]
        scenario: Any = SMALL | {"op": "layer_norm", "measure": {"steps": 10, "max_time": 0.001}}
        *wrong, right = self.cells(code=1, matrix={"backend": backends}, **scenario)
        self.assertTrue(right["verified"])
        for cell, (_, place, what) in zip(wrong, faults, strict=True):
            self.assertEqual(cell["status"], "wrong")
            self.assertRegex(cell["reason"], f"^{place}.*{what}")
            self.assertNotIn("step_ms", cell)


class FromModel(WithNet):
    def test_each_distinct_shape_is_timed_once_and_counted(self) -> None:
        stem, body = self.cells(op="conv", **OF_NET)
        self.assertEqual(stem["settings"]["op"]["label"], "conv 3>4 8x8 k3 p1")
        self.assertEqual((stem["op"]["count"], body["op"]["count"]), (1, 2))
        self.assertEqual(list(passes_of(stem)), ["forward", "wgrad"])
        self.assertEqual(list(passes_of(body)), ["forward", "wgrad", "dgrad"])
        self.assertIn("The sum of these 3 conv layers of net", self.printed)

    def test_a_vision_transformer_has_one_shape_of_layer_norm(self) -> None:
        ids = self.plan(
            **OF_NET | {"model": "vit_b_16", "op": "layer_norm", "input": [3, 224, 224]}
        ).splitlines()
        self.assertEqual([line.split(",")[1] for line in ids], ["op=layer_norm 768x1x197"])

    def test_a_replaced_op_is_reported_alone_and_in_the_step(self) -> None:
        backend = {"path": str(BUILT_TESTS / "templates/backend_template.so")}
        cells = self.cells(**OF_NET | {"op": "relu", "backend": backend})
        self.assertEqual([cell["backend"] for cell in cells], ["reference", "my_plugin"] * 3)
        self.assertEqual([cell["task"] for cell in cells[3:]], ["forward_backward", *["train"] * 2])

        # Times and a fusion whose consequences are known.
        for cell, ms in zip(cells, [2, 1, 4, 1, 100, 125], strict=True):
            samples = {"samples": [ms] * 12, "samples_per_round": [1] * 12}
            cell["step_ms"] |= {"median": ms, "min": ms, "max": ms, **samples}
        groups = cells[4]["launch_groups"]
        groups[0]["nodes"] += groups.pop(1)["nodes"]
        file = self.folder / "r/results.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | {"cells": cells}))
        printed = " ".join(self.call("report", "r").split())
        self.assertIn("alone it is 2.67x as fast as reference, which saves 5.000 ms", printed)
        self.assertRegex(printed, r"The whole step is 0.80x .*? as fast, which costs 25.00 ms")
        self.assertIn("It loses 1 fusion of reference: conv+relu (1).", printed)
        self.assertIn("all these, alone 3 8.000 3.000 5.000 2.67x", printed)


class OnGpu(InFolder):
    def setUp(self) -> None:
        super().setUp()
        probe = [str(PROGRAM), "single_ops", "--dry-run", "--device=gpu"]
        if "cannot use GPU" in subprocess.run(probe, capture_output=True, text=True).stderr:
            self.skipTest("there is no GPU")

    def test_times_agree_with_cupti_within_5_percent_or_1_us(self) -> None:
        conv = {"name": "conv", "out": 256, "kernel": 3, "pad": 1}
        cells = self.cells(
            backend="custom",
            precision="bf16",
            profile=True,
            measure={"max_time": 0.3},
            matrix={"cache": ["warm", "flushed"]},
            cases=[
                {"op": "relu", "input": [64, 8, 8], "batch": 8},
                {"op": "gelu", "input": [3072, 197], "batch": 4},
                {"op": "gelu", "input": [3072, 197], "batch": 128},
                {"op": "layer_norm", "input": [768, 197], "batch": 1},
                {"op": "layer_norm", "input": [768, 197], "batch": 128},
                {"op": {"name": "attention", "heads": 12}, "input": [2304, 197], "batch": 32},
                {"op": conv, "input": [256, 14, 14], "batch": 128},
            ],
        )
        for cell in cells:
            self.assertTrue(cell["verified"] and cell["graph_replay"], cell["id"])
            for name, one in passes_of(cell).items():
                with self.subTest(f"{cell['id']} {name}", kernels=one["kernels"]):
                    allowed = max(0.05 * one["kernel_ms"], 0.001)
                    self.assertAlmostEqual(one["ms"], one["kernel_ms"], delta=allowed)

    def test_a_flush_slows_an_op_whose_operands_fit_the_cache(self) -> None:
        scenario: Any = {"op": "relu", "input": [1024, 32, 32], "batch": 1, "task": "forward"}
        warm, flushed = self.cells(
            backend="custom", measure={}, matrix={"cache": ["warm", "flushed"]}, **scenario
        )
        self.assertGreater(flushed["step_ms"]["median"], 1.05 * warm["step_ms"]["median"])


if __name__ == "__main__":
    main()
