"""The onnxruntime backend, on the CPU, with the Python that runs this."""

import os
import sys
from typing import Any
from unittest import mock

from program import SOURCE, InFolder, main, skip_without

skip_without("onnxruntime", "onnx")
sys.dont_write_bytecode = True
sys.path.insert(0, str(SOURCE / "plugins/backends/onnxruntime/onnxruntime_backend"))
sys.path.insert(0, str(SOURCE / "plugins/common/python/python_framework"))
BACKEND = {"name": "onnxruntime", "python": sys.executable, "device": "cpu"}
SMALL = str(SOURCE / "tests/data/small_resnet.yaml")
EVERY_LAYER = str(SOURCE / "share/conformance/every_layer.yaml")
SEQUENCES = str(SOURCE / "share/conformance/sequences.yaml")
ROWS = str(SOURCE / "tests/data/rows.yaml")

# As the CUDA provider behaves without cuDNN: it is listed, complains, and is left out.
WITHOUT_ITS_LIBRARY = """
import os, onnxruntime as ort
listed, session = [*ort.get_available_providers(), "AbacusExecutionProvider"], ort.InferenceSession
def without_it(model, options, *providers, **more):
    os.write(2, b"2026-01-02 03:04:05.6 [E:onnxruntime:Default, a.cc:7] Failed to load libbeads.so")
    return session(model, options, [], **more)
ort.get_available_providers, ort.InferenceSession = lambda: listed, without_it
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

    def test_fp16_is_verified_and_marked_as_emulated(self) -> None:
        cells = self.infer(cases=[{"model": ROWS, "amp": "O1"}, {"model": SMALL, "amp": "O2"}])
        self.assertEqual([cell["verified"] for cell in cells], [True] * 2, self.printed)
        self.assertIn("emulate", self.printed)

    def test_it_takes_turns_with_the_hosts_threads(self) -> None:
        _, cell = self.infer(model=SMALL, matrix={"backend": ["reference", BACKEND]})
        self.assertTrue(cell["verified"] and cell["versus"]["backend"]["paired"])
        self.assertEqual(cell["libraries"]["provider"], "cpu")
        self.assertEqual(cell["libraries"]["threads"], cell["device"]["threads"])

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


if __name__ == "__main__":
    main()
