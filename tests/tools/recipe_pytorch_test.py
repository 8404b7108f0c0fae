"""Recipes on our backend and on `pytorch`, against plain PyTorch, with the Python that runs it."""

import json
import sys
from collections import OrderedDict
from typing import Any

from program import SOURCE, InFolder, main, skip_without

skip_without("torch", "safetensors")

import numpy as np  # noqa: E402
import torch  # noqa: E402
from safetensors.torch import load_file, save_file  # noqa: E402
from torch import nn  # noqa: E402
from torch.optim.lr_scheduler import CosineAnnealingLR, LinearLR, SequentialLR  # noqa: E402

PYTORCH = {"name": "pytorch", "mode": "graph", "python": sys.executable, "device": "cpu"}
STEPS = 10


class AgainstPlainPyTorch(InFolder):
    """An epoch is one step on all the samples, so that their order does not matter."""

    def setUp(self) -> None:
        super().setUp()
        torch.manual_seed(0)
        self.net = nn.Sequential(
            OrderedDict(
                stem=nn.Conv2d(3, 6, 2),
                first=nn.GELU(),
                wide=nn.Conv2d(6, 5, 3, bias=False),
                norm=nn.BatchNorm2d(5),
                second=nn.GELU(),
                tall=nn.Conv2d(5, 9, 1, bias=False),
                flat=nn.Flatten(),
                head=nn.Linear(81, 4),
            )
        )
        self.x, self.y = torch.randn(24, 3, 6, 6), torch.arange(24) % 4
        x, y = self.x.numpy(), self.y.numpy()
        np.savez(self.folder / "set.npz", x_train=x, y_train=y, x_test=x, y_test=y)
        save_file(self.net.state_dict(), self.folder / "start.safetensors")
        self.start = load_file(self.folder / "start.safetensors")

    def trained(self, **settings: Any) -> list[tuple[Any, Any]]:
        """Each cell with its weights."""
        cells = self.cells(
            model=str(SOURCE / "tests/data/recipe_net.yaml"),
            data="set.npz",
            weights="start.safetensors",
            save_weights=True,
            batch=24,
            epochs=STEPS,
            **settings,
        )
        self.assertTrue(all(cell["verified"] for cell in cells), self.printed)
        return [(c, load_file(self.folder / "r" / c["seeds"][0]["weights"])) for c in cells]

    def require_same_change(self, found: Any, name: str, tolerance: float) -> None:
        expected = self.net.get_parameter(name).detach()
        error, change = (found[name] - expected).norm(), (self.start[name] - expected).norm()
        self.assertLessEqual(error, tolerance * change, name)

    def test_schedules_groups_clipping_smoothing_and_freezing(self) -> None:
        net = self.net
        net.stem.weight.requires_grad_(False)
        filters = [net.wide.weight, net.tall.weight, net.head.weight]
        biases = {"params": [net.stem.bias, net.head.bias], "lr": 0.02, "weight_decay": 0}
        sgd = torch.optim.SGD([{"params": filters}, biases], 0.01, 0.9, weight_decay=0.1)
        adamw = torch.optim.AdamW(net.norm.parameters(), 0.03)
        parts = [LinearLR(sgd, 0.25, 1, 3), CosineAnnealingLR(sgd, STEPS - 3)]
        schedules = [SequentialLR(sgd, parts, [3]), LinearLR(adamw, 1, 0.1, 6)]
        losses, rates, norms = [], [], []
        for _ in range(STEPS):
            net.zero_grad()
            loss = nn.CrossEntropyLoss(reduction="sum", label_smoothing=0.2)(net(self.x), self.y)
            loss.backward()
            norms.append(nn.utils.clip_grad_norm_(net.parameters(), 12))
            losses.append(loss.item() / 24)
            rates.append(sgd.param_groups[0]["lr"])
            for stepping in (sgd, adamw, *schedules):
                stepping.step()
        self.assertTrue(min(norms) < 12 < max(norms), norms)

        decay = {"name": "linear", "length": "60%", "end": 0.1}
        for cell, weights in self.trained(
            cases=[{"backend": "reference"}, {"backend": PYTORCH, "loss_scale": 128}],
            optimizer={"name": "sgd", "lr": 0.01, "momentum": 0.9, "weight_decay": 0.1},
            schedule={"name": "cosine", "warmup": 3, "start": 0.25},
            param_groups=[
                {"kind": "bias", "lr": 0.02, "weight_decay": 0},
                {"match": "norm", "optimizer": "adamw", "lr": 0.03, "schedule": decay},
            ],
            freeze="stem.weight",
            label_smoothing=0.2,
            loss_reduction="sum",
            clip_grad_norm=12,
        ):
            np.testing.assert_allclose([e["train_loss"] for e in cell["epochs"]], losses, 1e-5)
            np.testing.assert_allclose([e["learning_rate"] for e in cell["epochs"]], rates, 1e-9)
            plain = nn.CrossEntropyLoss()(net.eval()(self.x), self.y).item()
            self.assertAlmostEqual(cell["epochs"][-1]["test_loss"], plain, 4)
            for name, _ in net.named_parameters():
                self.require_same_change(weights, name, 1e-4)

    def test_muon(self) -> None:
        """PyTorch's takes only matrices, and iterates in bf16."""
        if not hasattr(torch.optim, "Muon"):
            self.skipTest("this PyTorch has no Muon")
        filters = [self.net.wide.weight, self.net.tall.weight]
        matrices = [weight.detach().flatten(1) for weight in filters]
        muon = torch.optim.Muon(matrices, 0.02, weight_decay=0.1, momentum=0.8)
        for _ in range(STEPS):
            loss = nn.CrossEntropyLoss()(self.net(self.x), self.y)
            for matrix, gradient in zip(matrices, torch.autograd.grad(loss, filters), strict=True):
                matrix.grad = gradient.flatten(1)
            muon.step()
        ((_, weights),) = self.trained(
            backend="reference",
            optimizer={"name": "muon", "momentum": 0.8, "weight_decay": 0.1},
            freeze={"except": ["wide", "tall"]},
        )
        for name in ("wide.weight", "tall.weight"):
            self.require_same_change(weights, name, 0.02)


class SpeedRun(InFolder):
    def test_a_narrow_one_learns_alike_on_both(self) -> None:
        random = np.random.default_rng(0)
        labels = np.arange(120) % 10
        colours = random.integers(0, 156, (10, 3, 1, 1))
        images = (colours[labels] + random.integers(0, 100, (120, 3, 32, 32))).astype(np.uint8)
        arrays = {"x_train": images[:100], "y_train": labels[:100]}
        np.savez(self.folder / "set.npz", **arrays, x_test=images[100:], y_test=labels[100:])
        sets = {"data": "set.npz", "model.widths": [8, 16, 16], "batch": 20, "epochs": 4}
        sets |= {"eval_batch": 20, "measure": {"steps": 2}, "explain": False}
        sets |= {"matrix.backend": ["onednn", PYTORCH]}
        words = [f"--set={key}={json.dumps(value)}" for key, value in sets.items()]
        printed = self.call("cifar_speedrun", "--device=cpu", "--out=r", *words)
        ours, theirs = json.loads((self.folder / "r/results.json").read_text())["cells"]
        if ours["status"] == "unsupported":
            self.skipTest(ours["reason"])
        self.assertTrue(ours["verified"] and theirs["verified"], printed)
        curves = [[epoch["train_loss"] for epoch in cell["epochs"]] for cell in (ours, theirs)]
        # Muon iterates in bf16, where the two round differently.
        np.testing.assert_allclose(*curves, atol=0.25 * (curves[0][0] - curves[0][-1]))
        self.assertGreater(min(ours["test_accuracy"], theirs["test_accuracy"]), 0.3)


if __name__ == "__main__":
    main()
