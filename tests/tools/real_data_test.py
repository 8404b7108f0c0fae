"""Training learns from real images."""

import json
import unittest
from pathlib import Path

from program import PROGRAM, SOURCE, InFolder, main

HAS_ONEDNN = (PROGRAM.parents[1] / "lib/bench-host/plugins/onednn.so").exists()


@unittest.skipUnless(
    Path("/usr/share/datasets/fashion-mnist").is_dir(),
    "Debian's dataset-fashion-mnist is not installed",
)
class RealData(InFolder):
    def test_a_small_network_passes_80_percent_on_fashion_mnist(self) -> None:
        backend = "onednn" if HAS_ONEDNN else "reference"
        self.call(SOURCE / "tests/data/fashion_mnist.yaml", "--out=r", f"--set=backend={backend}")
        (cell,) = json.loads((self.folder / "r/results.json").read_text())["cells"]
        self.assertEqual(cell["data"]["name"], "fashion_mnist")
        self.assertTrue(cell["verified"])
        self.assertGreater(cell["test_accuracy"], 0.8)


if __name__ == "__main__":
    main()
