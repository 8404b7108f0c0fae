"""The pytorch backend, on the CPU, with the Python that runs this."""

import array
import json
import mmap
import os
import sys
import tempfile
import unittest
from itertools import product
from typing import Any
from unittest import mock

from program import PROGRAM, SOURCE, InFolder, skip_without

skip_without("torch")
sys.dont_write_bytecode = True
sys.path.insert(0, str(SOURCE / "plugins/backends/pytorch/pytorch_backend"))
sys.path.insert(0, str(SOURCE / "plugins/common/python/python_framework"))
SMALL: dict[str, Any] = {"model": str(SOURCE / "tests/data/small_resnet.yaml"), "batch": 96}
WEIGHTS = [0.5, -0.25, 0.125, 1.0]
ACTIVATION, FILTER, CHANNELS = range(3)
POINTWISE: dict[str, list[float]] = {"stride": [1, 1], "pad": [0, 0], "dilation": [1, 1]}


def backend(mode: str) -> dict[str, str]:
    return {"name": "pytorch", "mode": mode, "python": sys.executable, "device": "cpu"}


class PyTorch(InFolder):
    def test_it_passes_the_conformance_suite(self) -> None:
        sets = [f"--set=backend.{key}={value}" for key, value in backend("eager").items()]
        table = self.call("check", "pytorch", *sets)
        self.assertRegex(table, r"\nwhole steps +ok +- +ok +ok\n")  # A CPU has no TF32.
        self.assertIn(" 1 not supported (-), 0 failed", table)

    def test_it_takes_turns_and_trains_as_the_reference_does(self) -> None:
        ours, theirs = self.cells(
            **SMALL,
            matrix={"backend": ["reference", backend("graph")]},
            optimizer={"name": "adamw", "lr": 0.003},
            schedule="cosine",
            augment=True,
            epochs=2,
        )
        self.assertTrue(theirs["verified"] and theirs["versus"]["backend"]["paired"])
        for expected, epoch in zip(ours["epochs"], theirs["epochs"], strict=True):
            self.assertEqual(epoch["steps"], expected["steps"])
            for key in ("train_loss", "test_loss", "test_accuracy"):
                self.assertAlmostEqual(epoch[key], expected[key], delta=0.02)

    def test_tokens_and_several_outputs_are_verified_but_not_given_to_an_older_one(self) -> None:
        older = backend("eager") | {"path": str(PROGRAM.parents[1] / "tests/plugins/hasty.so")}
        del older["name"]
        *verified, refused = self.cells(
            1,
            model=str(SOURCE / "share/conformance/sequences.yaml"),
            batch=4,
            backend=backend("graph"),
            cases=[{"loss": "mse"}, {"task": "inference"}, {"backend": older}],
        )
        self.assertEqual([cell["verified"] for cell in verified], [True] * 2)
        self.assertIn("lacks the table framework_feed/1", refused["reason"])

    def test_layers_that_it_runs_on_rows_are_verified(self) -> None:
        model = str(SOURCE / "tests/data/rows.yaml")
        matrix = {"amp": ["O0", "O3"]}
        cells = self.cells(model=model, batch=4, backend=backend("graph"), matrix=matrix)
        self.assertEqual([cell["verified"] for cell in cells], [True, True], self.printed)

    def test_a_tensor_larger_than_the_shared_window_goes_in_pieces(self) -> None:
        layers = [{"linear": {"out": 3000}}, "relu", {"linear": {"out": 4}}]
        model = self.folder / "wide.yaml"
        model.write_text(json.dumps({"input": [3, 32, 32], "classes": 4, "layers": layers}))
        (cell,) = self.cells(model=str(model), batch=4, backend=backend("eager"))
        self.assertTrue(cell["verified"])

    def test_a_framework_that_only_seems_faster_is_wrong(self) -> None:
        hasty = backend("eager") | {"path": str(PROGRAM.parents[1] / "tests/plugins/hasty.so")}
        del hasty["name"]
        right, clock, fewer = self.cells(
            1,
            **SMALL,
            backend=hasty,
            matrix={"backend.fault": ["none", "clock", "fewer_steps"]},
            measure={"max_time": 0.5},
        )
        self.assertTrue(right["verified"], right["reason"])
        self.assertEqual([clock["status"], fewer["status"]], ["wrong"] * 2)
        self.assertIn("reports less time than passed", clock["reason"])
        self.assertIn("one by one", fewer["reason"])

    def test_what_it_cannot_do_is_unsupported(self) -> None:
        cases = [{"grad_reset": "never"}, {"backend.python": "/bin/false"}]
        cells = self.cells(1, **SMALL, backend=backend("eager"), cases=cases, verify=False)
        self.assertEqual([cell["status"] for cell in cells], ["unsupported"] * 2)
        self.assertIn("set_to_none or by zero", cells[0]["reason"])
        self.assertIn("/bin/false exited with code 1", cells[1]["reason"])


class LinearModel:
    """The plugin's Python side, with a linear layer from 2 pixels to 2 classes, and 5 images."""

    def __init__(self, mode: str, device: str = "cpu", **changes: str) -> None:
        from server import Server

        options = {"lr": "0.5", "weight_decay": "0.1", "momentum": "0.9", "dampening": "0"}
        options |= {"nesterov": "false", "beta1": "0.9", "beta2": "0.99", "eps": "1e-8"}
        settings = {f"optimizer.{key}": value for key, value in options.items()}
        settings |= {"task": "train", "amp": "O0", "precision": "fp32", "loss": "cross_entropy"}
        settings |= {"loss_scale": "0", "input_grad": "false", "accumulate_steps": "2"}
        settings |= {"epochs": "0", "grad_reset": "zero", "optimizer": "sgd", **changes}
        node = {"layer": "fc", "op": "linear", "inputs": [0, 1], "output": 2, "attributes": {}}
        shapes = [[4, 2, 1, 1], [2, 2, 1, 1], [4, 2, 1, 1]]
        data = [bytearray(range(20, 220, 20)), bytearray(array.array("i", [0, 1, 1, 0, 1]))]
        self.server = Server(device, 0, mode)
        self.server.load(
            *data,
            *data,
            graph={"shapes": shapes, "kinds": [0, 1, 0], "nodes": [node]},
            inputs=[0],
            outputs=[2],
            settings=settings,
            deterministic=False,
            images={"augment": False, "border": 0, "mean": [0.5, 0.5], "deviation": [0.25, 0.25]},
            columns=[],
        )
        with tempfile.TemporaryFile() as file:
            file.truncate(16)
            self.window = mmap.mmap(file.fileno(), 16)
            self.server.share(os.dup(file.fileno()), 16)
        self.window[:] = array.array("f", WEIGHTS).tobytes()
        self.server.write([(1, 0, 2, 0)], 4)
        self.server.restart()

    def read(self, gradient: bool = False) -> list[float]:
        self.server.read([(1, 0, 2, 0)], 4, gradient)
        return list(array.array("f", self.window[:]))

    def run(self, batches: list[int], steps: int = 1, **state: float | str) -> Any:
        samples = [x for i in range(5 * steps) for x in (i, i % 5, 0, 0, 0)]
        state = {"learning_rate": 0.5, "loss_scale": 4, "clean_streak": 0, "step": 0, **state}
        drawn = bytearray(array.array("q", samples))
        return self.server.run(drawn, False, batches, [0, steps], **state)["intervals"][1]


class Steps(unittest.TestCase):
    def test_unequal_batches_give_the_gradient_of_their_samples_together(self) -> None:
        whole, split = LinearModel("eager"), LinearModel("eager")
        whole.run([5])
        split.run([4, 1])
        self.assertNotIn(0, whole.read(gradient=True))
        for found, wanted in zip(split.read(gradient=True), whole.read(gradient=True), strict=True):
            self.assertAlmostEqual(found, wanted, places=6)

    def test_an_infinite_scale_skips_and_leaves_no_trace(self) -> None:
        for mode, optimizer, amp in product(("eager", "graph"), ("sgd", "adamw"), ("O1", "O2")):
            with self.subTest(mode=mode, optimizer=optimizer, amp=amp):
                fresh, model = (
                    LinearModel(mode, optimizer=optimizer, amp=amp, precision="fp16")
                    for _ in range(2)
                )
                after = model.run([5], steps=2, loss_scale="inf")
                self.assertEqual((after["skipped"], after["updates"]), (2, 0))
                self.assertEqual((after["loss_scale"], model.read()), ("inf", WEIGHTS))
                self.assertEqual(model.run([5], steps=2), fresh.run([5], steps=2))
                self.assertEqual(model.read(), fresh.read())
                self.assertNotEqual(model.read(), WEIGHTS)

    def test_a_learning_rate_of_zero_updates_and_moves_no_weight(self) -> None:
        for mode, optimizer in product(("eager", "graph"), ("sgd", "adam", "adamw")):
            with self.subTest(mode=mode, optimizer=optimizer):
                model = LinearModel(mode, optimizer=optimizer)
                self.assertEqual(model.run([5], learning_rate=0)["updates"], 1)
                self.assertEqual(model.read(), WEIGHTS)

    def test_it_compiles_the_loss_too_and_freezes_each_set_of_weights(self) -> None:
        from torch._inductor import config

        self.addCleanup(setattr, config, "freezing", False)
        modes = {"compiled": None, "tuned": "max-autotune-no-cudagraphs"}
        for mode, (task, compilations) in product(modes, (("train", 1), ("inference", 2))):
            config.freezing = False
            with mock.patch("torch.compile", side_effect=lambda step, mode: step) as compiler:
                model = LinearModel(mode, task=task)
                model.run([5])
            wanted = mock.call(model.server.step.forward, mode=modes[mode])
            self.assertEqual(compiler.call_args_list, [wanted] * compilations)
            self.assertEqual(config.freezing, task == "inference")

    def test_bf16_does_not_run_the_cached_graph_of_fp16(self) -> None:
        import torch

        for precision, dtype in (("fp16", torch.float16), ("bf16", torch.bfloat16)):
            torch.compiler.reset()  # As in a new process, which has only the cache on disk.
            server = LinearModel("compiled", task="inference", amp="O1", precision=precision).server
            indices = server.feeds[0].batch_indices(torch.zeros(8, 5, dtype=torch.int64))
            self.assertEqual(server.full_step(indices).outputs[0].dtype, dtype)

    def test_a_t4_has_neither_tf32_nor_bf16(self) -> None:
        t4: dict[str, Any] = {"is_available": lambda: True, "get_device_capability": lambda: (7, 5)}
        for precision in ("tf32", "bf16"):
            with (
                mock.patch.multiple("torch.cuda", set_device=mock.DEFAULT, **t4),
                self.assertRaisesRegex(NotImplementedError, "8.0, and this GPU has 7.5"),
            ):
                LinearModel("eager", device="cuda", precision=precision)


class Graph:
    """A forward graph as the plugin sends it. Tensors are numbered in the order of their making."""

    def __init__(self, *inputs: list[int]) -> None:
        self.inputs = list(range(len(inputs)))
        self.shapes, self.kinds = list(inputs), [ACTIVATION] * len(inputs)
        self.nodes: list[dict[str, Any]] = []

    def tensor(self, shape: list[int], kind: int) -> int:
        self.shapes.append(shape)
        self.kinds.append(kind)
        return len(self.shapes) - 1

    def add(self, op: str, inputs: list[int], shape: list[int], **attributes: list[float]) -> int:
        output = self.tensor(shape, ACTIVATION)
        self.nodes.append(dict(layer="it", op=op, inputs=inputs, output=output))
        self.nodes[-1]["attributes"] = attributes
        return output

    def build(self, *outputs: int) -> Any:
        from network import Builder

        return Builder(self.shapes, self.nodes, self.inputs, list(outputs), self.kinds)


class Modules(unittest.TestCase):
    """What the conformance suite cannot see, or does not reach."""

    def test_tokens_stay_contiguous_rows_and_tied_layers_share_a_parameter(self) -> None:
        import torch

        graph, rows = Graph([4, 1, 1, 5]), [4, 8, 1, 5]
        table = graph.tensor([9, 8, 1, 1], FILTER)
        positions = graph.add("cast", [graph.tensor([1, 8, 1, 5], CHANNELS)], [1, 8, 1, 5])
        x = graph.add("embedding", [0, table], rows)
        x = graph.add("broadcast_add", [x, positions], rows, alpha=[1])
        x = graph.add("layer_norm", [x], rows, eps=[1e-5])
        head = graph.add("conv", [x, table], [4, 9, 1, 5], **POINTWISE)
        module = graph.build(head, x).module
        layers = [type(layer).__name__ for layer in module.children()]
        self.assertEqual(layers, ["Operand", "Embedding", "LayerNorm", "Linear"])
        self.assertEqual(len(list(module.parameters())), 2)
        for output in module((torch.zeros(3, 1, 5, dtype=torch.int32),), ()):
            self.assertTrue(output.permute(0, 2, 3, 1).is_contiguous())

    def test_a_linear_layer_can_be_tied_to_a_convolution(self) -> None:
        import torch

        graph = Graph([2, 3, 1, 1])
        filters = graph.tensor([4, 3, 1, 1], FILTER)
        linear = graph.add("linear", [0, filters], [2, 4, 1, 1])
        module = graph.build(
            linear, graph.add("conv", [0, filters], [2, 4, 1, 1], **POINTWISE)
        ).module
        a, b = module((torch.ones(2, 3, 1, 1),), ())
        torch.testing.assert_close(a, b)
        (a + b).sum().backward()
        (weight,) = module.parameters()
        self.assertEqual(weight.grad.unique().tolist(), [4])

    def test_a_query_that_sees_no_key_gives_zeros(self) -> None:
        import torch

        graph = Graph([2, 3, 1, 3], [2, 1, 1, 3])
        y = graph.add("attention", [0, 1], [2, 1, 1, 3], heads=[1], scale=[1], causal=[1])
        qkv = torch.tensor([[0.0, 0, 0], [1, 2, 3], [2, 4, 8]]).repeat(2, 1, 1).requires_grad_()
        mask = torch.tensor([[[0, 1, 1]], [[0, 0, 0]]])
        (output,) = graph.build(y).module((qkv[:, :, None], mask), ())
        self.assertEqual(output.flatten(1).tolist(), [[0, 4, 6], [0, 0, 0]])
        output.sum().backward()
        self.assertEqual(qkv.grad[:, 2].tolist(), [[0, 1.5, 0.5], [0, 0, 0]])
        self.assertFalse(qkv.grad[1].any())

    def test_slices_that_make_up_their_input_are_one_split(self) -> None:
        import torch

        graph = Graph([1, 5, 1, 1])
        parts = [
            graph.add("strided_slice", [0], [1, size, 1, 1], start=[start, 0, 0], step=[1, 1, 1])
            for start, size in ((2, 3), (0, 2))
        ]
        module = graph.build(*parts).module
        outputs = module((torch.arange(5.0).view(1, 5, 1, 1),), ())
        self.assertEqual([output.tolist() for output in outputs], [[[2, 3, 4]], [[0, 1]]])
        self.assertEqual([node.target for node in module.graph.nodes].count(torch.split), 1)

    def test_nearest_is_exact_where_pytorchs_rounding_is_not(self) -> None:
        import torch

        for size, out in ((2, 82), (26, 22), (14, 46)):
            graph = Graph([1, 1, 1, size])
            y = graph.add("resize", [0], [1, 1, 1, out], mode=[0], coordinates=[0])
            (output,) = graph.build(y).module((torch.arange(float(size)).view(1, 1, 1, -1),), ())
            self.assertEqual(output.flatten().tolist(), [i * size // out for i in range(out)])

    def test_an_unknown_op_or_attribute_is_refused(self) -> None:
        for op, message in (("sort", "this op"), ("layer_norm", 'the attribute "axis"')):
            graph = Graph([1, 2, 1, 1])
            with self.assertRaisesRegex(NotImplementedError, rf"it \({op}\): {message} is not"):
                graph.build(graph.add(op, [0], [1, 2, 1, 1], eps=[1], axis=[2]))


if __name__ == "__main__":
    unittest.main(verbosity=2)
