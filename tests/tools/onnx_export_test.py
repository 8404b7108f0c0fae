"""Networks as PyTorch exports them, against ONNX Runtime.

The class Zoo takes some minutes, and downloads Xenova/all-MiniLM-L6-v2. Name it to run it.
"""

import shutil
import warnings
from typing import Any

from program import main, skip_without

skip_without("torch", "torchvision", "onnx", "onnxruntime", "onnxscript")

import numpy as np  # noqa: E402
import torch  # noqa: E402
from onnx_graphs import WithModel  # noqa: E402
from onnx_networks import NETWORKS, roughened  # noqa: E402


def export_options(how: str, names: list[str]) -> dict[str, Any]:
    open_batch = {name: {0: "batch"} for name in names}
    options: dict[str, dict[str, Any]] = {
        "script": {"dynamo": False, "do_constant_folding": False, "dynamic_axes": open_batch},
        "script, folded, opset 14": {"dynamo": False, "opset_version": 14},
        "dynamo": {"optimize": False},
        "dynamo, folded": {"dynamic_shapes": tuple(open_batch.values()), "external_data": True},
    }
    return options[how] | {"input_names": names, "verbose": False}


class Exported(WithModel):
    def check(self, name: str, how: str) -> Any:
        """Returns the network."""
        warnings.simplefilter("ignore")
        net, inputs = roughened(name)
        options = export_options(how, ["x", "mask"][: len(inputs)])
        torch.onnx.export(net, inputs, self.folder / "net.onnx", **options)
        self.check_outputs(*(x.numpy() for x in inputs))
        return net


class Exporters(Exported):
    def test_each_kind_of_network_gives_onnx_runtimes_outputs(self) -> None:
        for name in sorted(NETWORKS.keys() - {"googlenet", "swin"}):
            with self.subTest(name):
                net = self.check(name, "script")
                if name != "gpt":  # Its table of positions has rows that no token reaches.
                    count = sum(parameter.numel() for parameter in net.parameters())
                    self.assertEqual(self.described()["parameters"], count)

    def test_a_transformer_has_only_fused_layers_and_a_tied_head(self) -> None:
        for how in ("script, folded, opset 14", "dynamo, folded"):
            with self.subTest(how):
                net = self.check("gpt", how)
                count = sum(parameter.numel() for parameter in net.parameters())
                self.assertEqual(self.described()["parameters"], count - 4 * 32)
                blocks = {"attention": 2, "gelu": 2, "add": 4, "conv": 9, "layer_norm": 5}
                inputs = {"embedding": 1, "cast": 1, "broadcast_add": 1}
                self.assertEqual(self.ops(), blocks | inputs)
        self.assertTrue(self.cell()["verified"])

    def test_batch_norm_is_kept_or_said_to_be_folded(self) -> None:
        for how in ("script, folded, opset 14", "dynamo"):
            with self.subTest(how):
                self.check("mixed", how)
                self.assertTrue(self.cell()["verified"])
                self.assertEqual("batch norm was folded" in self.said(), "folded" in how)
        layers = [(layer["name"], layer["op"]) for layer in self.described()["layers"]]
        self.assertEqual(layers[:2], [("stem.0", "conv"), ("stem.1", "batch_norm")])


class Zoo(Exported):
    def test_every_network_from_every_exporter(self) -> None:
        for name in NETWORKS:
            for how in ("script", "script, folded, opset 14", "dynamo", "dynamo, folded"):
                with self.subTest(f"{name}, {how}"):
                    self.check(name, how)
                    self.assertTrue(self.cell()["verified"])

    def test_published_encoder(self) -> None:
        from huggingface_hub import hf_hub_download

        file = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        shutil.copy(file, self.folder / "net.onnx")
        tokens = np.random.default_rng(0).integers(30522, size=(2, 12))
        mask = (np.arange(12) < [[12], [7]]).astype(np.int64)
        self.check_outputs(tokens, mask, tokens % 2)
        self.assertEqual(self.ops()["attention"], 6)
        self.assertTrue(self.cell(input=[16])["verified"])


if __name__ == "__main__":
    main("Exporters")
