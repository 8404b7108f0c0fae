"""PyTorch modules as models. Each export starts Python, so there are few.

The class Libraries takes some minutes, and needs timm. Name it to run it.
"""

import json
import runpy
from typing import Any

from program import main, skip_without

skip_without("torch", "torchvision", "safetensors", "onnx")

import torch  # noqa: E402
from torch_checks import WithTorch, varied  # noqa: E402

torch.set_grad_enabled(False)

NET = """
import torch
from torch import nn
from sizes import WIDTH

with open("exports.log", "a") as log:
    log.write("x")


class Net(nn.Module):
    def __init__(self, num_classes=9, p=0.5):
        super().__init__()
        self.register_buffer("centre", torch.zeros(1, 3, 1, 1))
        self.stem = nn.Sequential(
            nn.Conv2d(3, WIDTH, 2, 2, bias=False).requires_grad_(False),
            nn.BatchNorm2d(WIDTH),
            nn.ReLU(),
            nn.BatchNorm2d(WIDTH, affine=False),
        )
        self.token = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.places = nn.Embedding(20, WIDTH)
        self.block = nn.TransformerEncoderLayer(WIDTH, 2, 12, 0.0, batch_first=True)
        self.gain = nn.Parameter(torch.zeros(WIDTH))
        self.norm = nn.RMSNorm(WIDTH)
        self.first, self.second = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.second.weight = self.first.weight
        self.unused = nn.Linear(2, 2)
        self.drop = nn.Dropout(p)
        self.head = nn.Linear(17 * WIDTH, num_classes)

    def forward(self, x):
        x = self.stem(x - self.centre).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(x.shape[0], -1, -1), x], 1)
        x = self.norm(self.block(x + self.places(torch.arange(17)))) * self.gain.exp()
        return self.head(self.drop(self.second(self.first(x).relu()).flatten(1)))


class Drifting(nn.Linear):
    calls = 0

    def __init__(self):
        super().__init__(4, 3)

    def forward(self, x):
        self.calls += 1
        return super().forward(x) * self.calls
"""


class OwnFile(WithTorch):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "net.py").write_text(NET)
        (self.folder / "sizes.py").write_text("WIDTH = 8")

    def own_net(self, classes: int) -> Any:
        alone = NET.replace("from sizes import WIDTH", "WIDTH = 8")
        (self.folder / "alone.py").write_text(alone.replace('"exports.log"', '"/dev/null"'))
        return runpy.run_path(str(self.folder / "alone.py"))["Net"](classes)

    def test_it_is_exported_once_trained_and_saved_as_its_own_state_dict(self) -> None:
        data, x, labels = self.write_images()
        before = varied(self.own_net(9)).state_dict()
        self.save(before)
        cells = self.cells(
            model={"name": "net.py:Net", "p": 0.25},
            weights="w.safetensors",
            save_weights=True,
            data=data,
            input=[3, 8, 8],
            classes=4,
            backend="reference",
            batch=8,
            epochs=1,
            matrix={"seed": [0, 1]},
        )
        self.assertEqual((self.folder / "exports.log").read_text(), "x")
        self.assertEqual(list((self.folder / "cache/bench-host/exports").iterdir()), [])
        self.assertTrue(all(cell["verified"] for cell in cells))
        ops = {(n["layer"], n["op"]) for g in cells[0]["launch_groups"] for n in g["nodes"]}
        self.assertLessEqual({("stem.1", "batch_norm"), ("drop", "dropout")}, ops)
        self.check_test_loss(cells[0], self.own_net(4), x, labels)
        after = self.saved(cells[0])
        kept = {name for name in after if after[name].equal(before[name])}
        self.assertEqual(kept, {"centre", "stem.0.weight", "unused.weight", "unused.bias"})
        self.assertTrue(after["places.weight"][17:].equal(before["places.weight"][17:]))
        self.assertEqual(after["stem.3.num_batches_tracked"], 3)

    def test_an_edit_of_an_imported_file_is_seen_and_its_traceback_shown(self) -> None:
        self.save(varied(net := self.own_net(9)).state_dict())
        x = torch.randn(3, 3, 8, 8)
        self.check_prediction("net.py:Net", x, net(x))  # Inference works out gain.exp() once.
        (self.folder / "sizes.py").write_text("WIDTH = 8 // 0")
        printed = self.predict("net.py:Net", x, code=2)
        self.assertRegex(printed, r'(?s)net.py", line 4.*sizes.py", line 1')
        self.assertIn("net.py:Net: ZeroDivisionError", printed)
        self.assertNotIn("export_module", printed)

    def test_an_import_that_departs_from_the_module_fails(self) -> None:
        (cell,) = self.cells(1, model="net.py:Drifting", backend="reference", batch=2)
        self.assertEqual(cell["status"], "failed")
        self.assertIn("does not give the module's own output", cell["reason"])

    def test_a_missing_file_or_python_is_named(self) -> None:
        self.assertIn("there is no file", self.call("describe", "absent.py:build", code=2))
        model = "{name: 'net.py:Net', python: /absent/python}"
        self.assertIn("/absent/python could not be started", self.call("describe", model, code=2))


class Libraries(WithTorch):
    def test_their_networks_import_whole_and_take_their_own_weights(self) -> None:
        import timm
        from torchvision.models import get_model

        for name in (
            "torchvision:mobilenet_v3_small",
            "timm:convnext_atto",
            "timm:vit_tiny_patch16_224",
        ):
            with self.subTest(name):
                library, model = name.split(":")
                net = varied((timm.create_model if library == "timm" else get_model)(model))
                described = json.loads(self.call("describe", name, "--json"))
                self.assertEqual(described["input"], [3, 224, 224])
                self.assertEqual(described["parameters"], sum(p.numel() for p in net.parameters()))
                self.save(net.state_dict())
                x = torch.randn(2, 3, 224, 224)
                self.check_prediction(name, x, net(x), "backend=onednn")


if __name__ == "__main__":
    main("OwnFile")
