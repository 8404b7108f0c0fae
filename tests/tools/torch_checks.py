"""Holding the program's weights and outputs to PyTorch's."""

import os
import sys
from collections.abc import Mapping
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from program import InFolder
from safetensors.torch import load_file, save_file
from torch import Tensor, nn


def varied(net: nn.Module) -> nn.Module:
    """With values that no initialiser gives, so that any two tensors that are mixed up show."""
    torch.manual_seed(0)
    for name, tensor in net.state_dict().items():
        if tensor.dim() > 1 and name.endswith("weight"):
            tensor.normal_(0, (2 / tensor[0].numel()) ** 0.5)
        elif name.endswith(("weight", "running_var", "layer_scale")):
            tensor.uniform_(0.7, 1.2)
        elif tensor.is_floating_point():
            tensor.uniform_(-0.2, 0.2)
    return net.eval()


class WithTorch(InFolder):
    def setUp(self) -> None:
        super().setUp()
        own = {"BENCH_HOST_PYTHON": sys.executable, "XDG_CACHE_HOME": str(self.folder / "cache")}
        environment = patch.dict(os.environ, own)
        environment.start()
        self.addCleanup(environment.stop)

    def save(self, state: Mapping[str, Tensor], name: str = "w.safetensors") -> None:
        save_file({key: tensor.clone() for key, tensor in state.items()}, self.folder / name)

    def saved(self, cell: Any, seed: int = 0) -> Any:
        return load_file(self.folder / "r" / cell["seeds"][seed]["weights"])

    def predict(self, model: str, x: Tensor, *sets: str, code: int = 0) -> str:
        np.save(self.folder / "x.npy", x.numpy())
        words = [f"--set={one}" for one in ("weights=w.safetensors", *sets)]
        return self.call("predict", model, "x.npy", "y.npy", "--force", *words, code=code)

    def check_prediction(self, model: str, x: Tensor, wanted: Tensor, *sets: str) -> None:
        self.predict(model, x, *sets)
        got = torch.from_numpy(np.load(self.folder / "y.npy")).reshape(wanted.shape)
        spread = (wanted - wanted.mean(0)).norm()  # A bias alone could match.
        self.assertLess((got - wanted).norm(), 1e-3 * spread)

    def write_images(self, side: int = 8, classes: int = 4) -> tuple[Any, Tensor, Tensor]:
        """Returns the setting `data`, and the test set as the model is given it."""
        random = np.random.default_rng(0)
        x, y = (
            random.integers(256, size=(40, 3, side, side), dtype=np.uint8),
            np.arange(40) % classes,
        )
        np.savez(
            self.folder / "d.npz", x_train=x[:24], y_train=y[:24], x_test=x[24:], y_test=y[24:]
        )
        data = {"path": "d.npz", "mean": 0.5, "deviation": 0.25, "channels": "first"}
        return data, (torch.from_numpy(x[24:]) / 255 - 0.5) / 0.25, torch.from_numpy(y[24:])

    def check_test_loss(self, cell: Any, net: nn.Module, x: Tensor, labels: Tensor) -> None:
        """PyTorch, with the cell's saved weights, scores the test set as the cell did."""
        net.load_state_dict(self.saved(cell), strict=True)
        loss = nn.functional.cross_entropy(net.eval()(x), labels).item()
        self.assertAlmostEqual(loss, cell["epochs"][-1]["test_loss"], delta=1e-4 * loss)
