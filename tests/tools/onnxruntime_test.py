"""The onnxruntime backend, on the CPU, with the Python that runs this."""

import os
import sys
from typing import Any
from unittest import mock

from program import PROGRAM, SOURCE, InFolder, main, skip_without

skip_without("onnxruntime", "onnx")
import numpy as np  # noqa: E402
import onnx  # noqa: E402

BACKEND = {"name": "onnxruntime", "python": sys.executable, "device": "cpu"}
SMALL = str(SOURCE / "tests/data/small_resnet.yaml")
EVERY_LAYER = str(SOURCE / "share/conformance/every_layer.yaml")
SEQUENCES = str(SOURCE / "share/conformance/sequences.yaml")
ROWS = str(SOURCE / "tests/data/rows.yaml")

ABACUS = """
import os, onnxruntime as ort
listed, session = [*ort.get_available_providers(), "AbacusExecutionProvider"], ort.InferenceSession
def abacus(model, options, providers, *_, **more):
    os.write(2, LOG + os.linesep.encode())
    made = session(model, options, [], **more)
    if not LOG:
        made.get_providers = lambda: providers
        open("given.onnx", "wb").write(model)
    return made
ort.get_available_providers, ort.InferenceSession = lambda: listed, abacus
"""
# As the CUDA provider behaves without cuDNN: it is listed, complains, and is left out.
WITHOUT_ITS_LIBRARY = ABACUS + "LOG = b'2026-01-02 03:04:05 [E:a.cc:7] Failed to load libbeads.so'"
WITHOUT_ANY_OP = ABACUS + "LOG = b''"
KEEPING_THE_OPTIMISED_GRAPH = """
import onnxruntime as ort
session = ort.InferenceSession
def keeping(model, options, *providers, **more):
    options.optimized_model_filepath = "optimised.onnx"
    return session(model, options, *providers, **more)
ort.InferenceSession = keeping
"""


class Cells(InFolder):
    def infer(self, code: int = 0, **scenario: Any) -> Any:
        return self.cells(code, **{"task": "inference", "batch": 3, "backend": BACKEND, **scenario})

    def customise_python(self, source: str) -> None:
        """The backend's Python runs it first."""
        (self.folder / "sitecustomize.py").write_text(source)
        self.enterContext(mock.patch.dict(os.environ, PYTHONPATH=str(self.folder)))

    def test_every_op_and_every_kind_of_input_is_verified_without_torch(self) -> None:
        self.customise_python("import sys; sys.modules['torch'] = None")
        cases = [{"model": model} for model in (EVERY_LAYER, SEQUENCES, ROWS)]
        cells = self.infer(cases=[*cases, {"model": SMALL, "augment": True, "accumulate_steps": 2}])
        self.assertEqual([cell["verified"] for cell in cells], [True] * 4, self.printed)

    def test_it_draws_reflected_crops_from_the_users_own_arrays(self) -> None:
        images = np.random.default_rng(0).integers(0, 256, (12, 3, 8, 8), np.uint8)
        np.savez(self.folder / "set.npz", x=images, y=np.arange(12) % 3)
        augment = {"padding": 2, "border": "reflect", "flip": "alternate"}
        (cell,) = self.infer(model=SMALL, data="set.npz", augment=augment)
        self.assertTrue(cell["verified"], self.printed)

    def test_fp16_is_verified_and_marked_as_emulated(self) -> None:
        cells = self.infer(cases=[{"model": ROWS, "amp": "O1"}, {"model": SMALL, "amp": "O2"}])
        self.assertEqual([cell["verified"] for cell in cells], [True] * 2, self.printed)
        self.assertIn("emulate", self.printed)

    def test_it_takes_turns_with_the_hosts_threads(self) -> None:
        _, cell = self.infer(model=SMALL, matrix={"backend": ["reference", BACKEND]})
        self.assertTrue(cell["verified"] and cell["versus"]["backend"]["paired"])
        self.assertEqual(cell["libraries"]["provider"], "cpu")
        self.assertEqual(cell["libraries"]["threads"], cell["device"]["threads"])

    def optimised_ops(self, **scenario: Any) -> set[str]:
        self.infer(**scenario)
        return {node.op_type for node in onnx.load(self.folder / "optimised.onnx").graph.node}

    def test_onnx_runtime_can_fold_and_fuse_what_it_is_given(self) -> None:
        self.customise_python(KEEPING_THE_OPTIMISED_GRAPH)
        ops = self.optimised_ops(model={"name": "resnet18_cifar", "width": 8}, verify=False)
        self.assertFalse(ops & {"BatchNormalization", "Relu", "Transpose"}, ops)
        ops = self.optimised_ops(
            model={"name": "gpt2", "width": 32, "depth": 1}, input=[8], classes=50
        )
        self.assertLessEqual({"MultiHeadAttention", "LayerNormalization", "FastGelu"}, ops)
        self.assertNotIn("Transpose", ops)

    def test_what_it_cannot_do_is_unsupported(self) -> None:
        reasons = {
            "its only task is inference, not train": {"task": "train"},
            'has no provider "abacus", only ': {"backend.provider": "abacus"},
            "take no bf16": {"precision": "bf16"},
        }
        cells = self.infer(1, model=SMALL, cases=list(reasons.values()))
        for cell, reason in zip(cells, reasons, strict=True):
            self.assertEqual(cell["status"], "unsupported")
            self.assertIn(reason, cell["reason"])

    def test_a_provider_that_falls_back_to_the_cpu_is_refused(self) -> None:
        self.customise_python(WITHOUT_ITS_LIBRARY)
        matrix = {"backend.provider": ["abacus", "abacus cpu"]}
        for cell in self.infer(1, model=SMALL, matrix=matrix):
            self.assertEqual(cell["status"], "unsupported")
            self.assertRegex(cell["reason"], "the provider abacus.*: Failed to load libbeads.so")

    def test_a_provider_that_lacks_ops_runs_only_with_the_cpu_named_after_it(self) -> None:
        self.customise_python(WITHOUT_ANY_OP)
        matrix = {"backend.provider": ["abacus", "abacus, cpu"]}
        alone, helped = self.infer(1, model=SEQUENCES, matrix=matrix)
        self.assertIn("would leave work to the CPU: it lacks some op. To allow", alone["reason"])
        self.assertTrue(helped["verified"], self.printed)
        given = onnx.load(self.folder / "given.onnx", load_external_data=False)
        self.assertEqual({node.domain for node in given.graph.node}, {""})

    def test_an_imported_model_is_verified(self) -> None:
        text = """<ir_version: 8, opset_import: ["": 17]>
            net (float[N, 2, 4, 4] x) => (float[N, 2, 1, 1] y)
            <float[2, 2, 1, 1] w = {1, -2, 3, 4}> {
                a = Conv(x, w)
                b = HardSwish(a)
                y = GlobalAveragePool(b)
            }"""
        onnx.save(onnx.parser.parse_model(text), self.folder / "net.onnx")
        if (PROGRAM.parents[1] / "lib/bench-host/plugins/onnx.missing").exists():
            self.skipTest("the onnx importer was not built")
        self.assertTrue(self.infer(model="net.onnx")[0]["verified"], self.printed)


if __name__ == "__main__":
    main()
