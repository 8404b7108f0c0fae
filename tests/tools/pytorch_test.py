"""The pytorch backend, on the CPU, with the Python that runs this."""

import sys
import unittest
from typing import Any

from program import SOURCE, InFolder, skip_without

skip_without("torch")
SMALL: dict[str, Any] = {"model": str(SOURCE / "tests/data/small_resnet.yaml"), "batch": 96}


def backend(mode: str) -> dict[str, str]:
    return {"name": "pytorch", "mode": mode, "python": sys.executable, "device": "cpu"}


class PyTorch(InFolder):
    def test_it_passes_the_conformance_suite(self) -> None:
        sets = [f"--set=backend.{key}={value}" for key, value in backend("eager").items()]
        self.assertIn("10 passed, 1 not supported", self.call("check", "pytorch", *sets))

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

    def test_what_it_cannot_do_is_unsupported(self) -> None:
        cases = [{"grad_reset": "never"}, {"backend.python": "/bin/false"}]
        cells = self.cells(1, **SMALL, backend=backend("eager"), cases=cases, verify=False)
        self.assertEqual([cell["status"] for cell in cells], ["unsupported"] * 2)
        self.assertIn("set_to_none or by zero", cells[0]["reason"])
        self.assertIn("/bin/false exited with code 1", cells[1]["reason"])


if __name__ == "__main__":
    unittest.main(verbosity=2)
