"""Models as PyTorch exports them, against ONNX Runtime.

The class Zoo takes some minutes, and downloads timm/resnet18.a1_in1k. Name it to run it.
"""

import json
import unittest
import warnings
from typing import Any

from program import InFolder, skip_without

skip_without("torch", "torchvision", "onnx", "onnxruntime", "onnxscript")

import numpy as np  # noqa: E402
import onnx  # noqa: E402
import onnxruntime  # noqa: E402
import torch  # noqa: E402
import torchvision  # noqa: E402
from torch import nn  # noqa: E402

OPEN_BATCH = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
EXPORTS: dict[str, dict[str, Any]] = {
    "script": {"dynamo": False, **OPEN_BATCH},
    "script with batch norm": {"dynamo": False, "do_constant_folding": False, **OPEN_BATCH},
    "dynamo": {"dynamic_shapes": ({0: "batch"},), "external_data": True},
    "dynamo with batch norm": {"dynamic_shapes": ({0: "batch"},), "optimize": False},
}


def mixed_network() -> Any:
    """Every kind of op that the importer knows, as people write them."""

    def forward(self: Any, x: Any) -> Any:
        x = self.stem(x)
        x = x + self.depthwise(x) * self.gate(x.mean((2, 3), keepdim=True))
        x = torch.cat([x, self.side(x)], 1)
        x = x.view(x.size(0), 8, x.size(2) * 3, -1).mean(3).unsqueeze(2)
        return self.head(x.reshape(x.shape[0], -1))

    net = type("Mixed", (nn.Module,), {"forward": forward})()
    net.stem = nn.Sequential(
        nn.Conv2d(3, 16, 3, 2, 1, bias=False),
        nn.BatchNorm2d(16),
        nn.Hardswish(),
        nn.MaxPool2d(3, 1, 1),
    )
    net.depthwise = nn.Sequential(nn.Conv2d(16, 16, 3, 1, 2, 2, 16), nn.ReLU6())
    net.gate = nn.Sequential(nn.Conv2d(16, 4, 1), nn.SiLU(), nn.Conv2d(4, 16, 1), nn.Hardsigmoid())
    net.side = nn.Sequential(
        nn.Conv2d(16, 8, (1, 3), padding="same"), nn.AvgPool2d(3, 1, 1), nn.Sigmoid()
    )
    net.head = nn.Sequential(
        nn.Linear(192, 20, bias=False),
        nn.ReLU(),
        nn.Dropout(),
        nn.Linear(20, 10),
        nn.LeakyReLU(0.3),
    )
    return net


def roughened(net: Any) -> Any:
    """With running statistics that fit, and biases that are not zero, so that a slip shows."""
    for layer in net.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            nn.init.uniform_(layer.weight, 0.5, 1)
            nn.init.uniform_(layer.bias, 0, 1)
    net.train()(torch.randn(8, 3, *[getattr(net, "size", 16)] * 2))
    return net.eval()


class Exported(InFolder):
    def setUp(self) -> None:
        super().setUp()
        torch.manual_seed(0)
        warnings.simplefilter("ignore")

    def export(self, net: Any, how: str, size: int = 16) -> None:
        example = torch.randn(2, 3, size, size)
        torch.onnx.export(net, (example,), self.folder / "net.onnx", verbose=False, **EXPORTS[how])

    def check_outputs(self, size: int = 16) -> float:
        x = torch.randn(3, 3, size, size).numpy()
        np.save(self.folder / "x.npy", x)
        self.call("predict", "net.onnx", "x.npy", "y.npy", "--force")
        session = onnxruntime.InferenceSession(self.folder / "net.onnx")
        expected = session.run(None, {session.get_inputs()[0].name: x})[0]
        # Against what differs between the samples, since a bias alone could match.
        error = np.linalg.norm(np.load(self.folder / "y.npy") - expected) / np.linalg.norm(
            expected - expected.mean(0)
        )
        self.assertLess(error, 1e-3)
        return float(error)

    def check_training(self, batch: int) -> Any:
        (cell,) = self.cells(
            model="net.onnx", backend="onednn", batch=batch, optimizer={"name": "sgd", "lr": 1e-5}
        )
        self.assertTrue(cell["verified"])
        return cell


class Importer(Exported):
    def test_both_exporters_give_onnx_runtimes_outputs_and_a_verified_step(self) -> None:
        net = roughened(mixed_network())
        for how in EXPORTS:
            with self.subTest(how):
                self.export(net, how)
                self.check_outputs()
                self.check_training(5)
                self.assertEqual(
                    "batch norm was folded" in self.printed, "with batch norm" not in how
                )
        model = json.loads(self.call("describe", "net.onnx", "--json"))
        self.assertEqual(model["parameters"], sum(p.numel() for p in net.parameters()))
        self.assertIn(
            ["stem.0", "conv"], [[layer["name"], layer["op"]] for layer in model["layers"]]
        )

    def test_gelu_keeps_its_approximation(self) -> None:
        # The two forms differ by less than 5e-4, so the comparison must be tighter than that.
        for form in ("none", "tanh"):
            self.export(nn.Sequential(nn.Conv2d(3, 4, 1), nn.GELU(form)), "dynamo")
            self.assertLess(self.check_outputs(), 1e-5)

    def test_one_message_lists_all_that_is_not_supported(self) -> None:
        layers = [
            nn.Conv2d(3, 4, 3),
            nn.Tanh(),
            nn.Conv2d(4, 4, 3),
            nn.ELU(),
            nn.Tanh(),
            nn.ConvTranspose2d(4, 4, 2),
        ]
        self.export(nn.Sequential(nn.MaxPool2d(3, 2, ceil_mode=True), *layers), "script")
        self.assertEqual(
            self.call("describe", "net.onnx", code=2).removeprefix(f"{self.folder}/"),
            "net.onnx: these ops are not supported: "
            "ConvTranspose; Elu; MaxPool with ceil_mode; Tanh (2 nodes).\n",
        )

    def test_another_image_size_is_taken_only_where_the_result_stays_right(self) -> None:
        for ceil_mode in (False, True):
            pool = nn.MaxPool2d(2, ceil_mode=ceil_mode)
            self.export(nn.Sequential(nn.Conv2d(3, 4, 1), pool), "script")
            np.save(self.folder / "x.npy", np.ones((1, 3, 7, 7), np.float32))
            self.call("predict", "net.onnx", "x.npy", "y.npy", "--force", code=2 * ceil_mode)

    def test_resuming_refuses_changed_external_data(self) -> None:
        self.export(roughened(mixed_network()), "dynamo")
        self.cells(model="net.onnx", backend="reference", batch=2, task="inference", verify=False)
        self.call("s.yaml", "--out=r", "--resume")
        data = self.folder / "net.onnx.data"
        data.write_bytes(bytes(4) + data.read_bytes()[4:])
        self.assertIn("net has changed", self.call("s.yaml", "--out=r", "--resume", code=2))

    def test_damaged_files_and_other_shapes_are_refused(self) -> None:
        self.export(roughened(mixed_network()), "dynamo")
        file, data = self.folder / "net.onnx", self.folder / "net.onnx.data"
        (self.folder / "s.yaml").write_text("{model: net.onnx, backend: reference, batch: 2}")
        self.assertIn(
            "only an input of [3, 16, 16]", self.call("s.yaml", "--set=input=[3,20,20]", code=2)
        )
        data.write_bytes(data.read_bytes()[:100])
        self.assertIn("net.onnx.data is cut short", self.call("s.yaml", code=2))
        data.unlink()
        self.assertIn("net.onnx.data is missing", self.call("s.yaml", code=2))
        model = onnx.load(file, load_external_data=False)
        for entry in (one for tensor in model.graph.initializer for one in tensor.external_data):
            entry.value = "../other" if entry.key == "location" else entry.value
        file.write_bytes(model.SerializeToString())
        self.assertIn("not in the model's folder", self.call("s.yaml", code=2))
        file.write_bytes(file.read_bytes()[:500])
        self.assertIn("not an ONNX file", self.call("s.yaml", code=2))


class Zoo(Exported):
    def check(self, name: str, net: Any) -> None:
        for how in EXPORTS:
            with self.subTest(f"{name}, {how}"):
                self.export(net, how, 224)
                error = self.check_outputs(224)
                check = self.check_training(2)["verification"]["gradient"]
                print(
                    f"{name}, {how}: output {error:.1e},",
                    f"gradient {check['error']:.1e} of {check['tolerance']:.1e}",
                    flush=True,
                )

    def test_torchvision(self) -> None:
        for name in ("resnet50", "resnext50_32x4d", "mobilenet_v2", "efficientnet_b0"):
            net = getattr(torchvision.models, name)()
            net.size = 224
            self.check(name, roughened(net))

    def test_pretrained(self) -> None:
        import timm

        self.check("timm", timm.create_model("resnet18.a1_in1k", pretrained=True).eval())


if __name__ == "__main__":
    unittest.main(verbosity=2, defaultTest="Importer")
