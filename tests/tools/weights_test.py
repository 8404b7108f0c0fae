"""`weights` and `save_weights` against PyTorch.

Two classes are slow, and run only if they are named: Shipped, and Published, which downloads
openai-community/gpt2 and needs transformers.
"""

import json
import warnings
from collections import OrderedDict
from typing import Any

from program import main, skip_without

skip_without("torch", "torchvision", "safetensors", "onnx")

import numpy as np  # noqa: E402
import torch  # noqa: E402
from small_sweep import BUILT_TESTS  # noqa: E402
from torch import nn  # noqa: E402
from torch_checks import WithTorch, varied  # noqa: E402
from torchvision import models  # noqa: E402
from torchvision.models.convnext import CNBlockConfig  # noqa: E402
from torchvision.models.resnet import BasicBlock, Bottleneck  # noqa: E402

torch.set_grad_enabled(False)

SMALL = {
    "input": [3, 8, 8],
    "classes": 4,
    "layers": [
        {"conv": {"name": "conv", "out": 6, "kernel": 3, "stride": 2}},
        {"batch_norm": {"name": "bn"}},
        "relu",
        {"linear": {"name": "fc", "out": "classes"}},
    ],
}


def small(classes: int = 4) -> nn.Module:
    conv, fc = nn.Conv2d(3, 6, 3, 2, bias=False), nn.Linear(54, classes)
    layers = OrderedDict(conv=conv, bn=nn.BatchNorm2d(6), relu=nn.ReLU(), flat=nn.Flatten(), fc=fc)
    return varied(nn.Sequential(layers))


def small_vgg() -> nn.Module:
    with torch.device("meta"):
        net = models.vgg16()
    net.avgpool = nn.AdaptiveAvgPool2d(2)
    net.classifier[0], net.classifier[3] = nn.Linear(2048, 16), nn.Linear(16, 16)
    net.classifier[6] = nn.Linear(16, 10)
    return net.to_empty(device="cpu")


def small_convnext() -> nn.Module:
    stages = map(CNBlockConfig, (8, 16, 32, 64), (16, 32, 64, None), (1, 1, 2, 1))
    return models.ConvNeXt(list(stages), num_classes=10)


class Shipped(WithTorch):
    def test_each_family_gives_torchvisions_outputs_from_its_state_dict(self) -> None:
        depths = [2, 1, 1, 1]
        cases: list[tuple[str, dict[str, Any], nn.Module]] = [
            ("resnet18", {"depths": depths}, models.ResNet(BasicBlock, depths, 10)),
            (
                "resnext50_32x4d",
                {"depths": depths, "groups": 4, "group_width": 2},
                models.ResNet(Bottleneck, depths, 10, groups=4, width_per_group=2),
            ),
            ("vgg16", {"pooled": 2, "hidden": 16}, small_vgg()),
            ("densenet121", {"growth": 4, "depths": depths}, models.DenseNet(4, depths)),
            ("mobilenet_v2", {}, models.mobilenet_v2(num_classes=10)),
            ("efficientnet_b0", {}, models.efficientnet_b0(num_classes=10)),
            ("convnext_tiny", {"width": 8, "depths": [1, 1, 2, 1]}, small_convnext()),
            (
                "vit_b_16",
                {"width": 48, "depth": 2, "heads": 3},
                models.VisionTransformer(32, 16, 2, 3, 48, 4 * 48, num_classes=10),
            ),
        ]
        x = torch.randn(2, 3, 32, 32)
        for name, params, net in cases:
            with self.subTest(name):
                self.save(varied(net).state_dict())
                sets = [f"model.{key}={value}" for key, value in params.items()]
                self.check_prediction(name, x, net(x), *sets)


class WithSmall(WithTorch):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "small.yaml").write_text(json.dumps(SMALL))
        self.x = torch.randn(3, 3, 8, 8)


class Loading(WithSmall):
    def refusal(self, *sets: str) -> str:
        return self.predict("small.yaml", self.x, *sets, code=2)

    def test_half_types_prefixes_and_the_files_own_classes(self) -> None:
        for dtype, prefix in ((torch.float16, "module."), (torch.bfloat16, "_orig_mod.model.")):
            net = small(7).to(dtype)
            self.save(net.state_dict(prefix=prefix))
            self.check_prediction("small.yaml", self.x, net.float()(self.x))

    def test_tensors_that_do_not_fit_are_named(self) -> None:
        state = small().state_dict()
        self.save(state)
        self.assertIn("fc.weight is [4, 54], not [5, 54]", self.refusal("classes=5"))
        self.save(state | {"bn.bias": torch.full([6], torch.nan)})
        self.assertIn("bn.bias holds values that are not finite", self.refusal())
        self.save(state | {"bn.bias": torch.zeros(6, dtype=torch.int8)})
        self.assertIn("bn.bias is of the type I8", self.refusal())
        del state["bn.running_var"]
        self.save(state | {"extra": torch.zeros(1), "conv.weight": torch.zeros(6, 3, 5, 5)})
        faults = "Missing: bn.running_var. Unexpected: extra. Of another shape: conv.weight is"
        self.assertIn(faults, self.refusal())

    def test_a_damaged_file_is_named(self) -> None:
        self.save(small().state_dict())
        file = self.folder / "w.safetensors"
        good = file.read_bytes()
        for content, reason in (
            (good[:-1], "cut short"),
            (b"", "not a safetensors file"),
            (good.replace(b'"shape"', b'"shapo"', 1), "header is damaged"),
            (good.replace(b"[6]", b"[7]", 1), "do not fit its shape"),
            (b"PK\3\4" + good, "torch.save"),
        ):
            file.write_bytes(content)
            self.assertRegex(self.refusal(), f"w.safetensors: .*{reason}")


class Saving(WithSmall):
    def trained(self, code: int = 0, **settings: Any) -> Any:
        data, self.images, self.labels = self.write_images()
        usual = {"model": "small.yaml", "backend": "reference", "batch": 8, "epochs": 2}
        return self.cells(code, **usual | {"data": data, "save_weights": True} | settings)

    def test_each_cell_and_seed_has_a_file_that_pytorch_loads(self) -> None:
        self.save(small(9).state_dict() | {"bn.num_batches_tracked": torch.tensor(100)})
        backends = {"backend": ["reference", {"name": "pytorch", "mode": "eager"}]}
        cells = self.trained(weights="w.safetensors", matrix=backends)
        self.assertIn("these start afresh: fc.bias, fc.weight", " ".join(self.printed.split()))
        for cell in cells:
            self.check_test_loss(cell, small(), self.images, self.labels)
            self.assertEqual(self.saved(cell)["bn.num_batches_tracked"], 106)
        torch.testing.assert_close(self.saved(cells[0]), self.saved(cells[1]))
        self.call("s.yaml", "--out=r", "--retry-failed")
        self.assertIn("bn.weight", self.saved(cells[1]))
        self.save(small().state_dict())
        refusal = self.call("s.yaml", "--out=r", "--resume", code=2)
        self.assertIn("the weights have changed", refusal)

        (cell,) = self.trained(seeds=2, seed=5, amp="O2", precision="bf16")
        names = sorted(f"weights/{file.name}" for file in (self.folder / "r/weights").iterdir())
        self.assertEqual(names, ["weights/1-seed5.safetensors", "weights/1-seed6.safetensors"])
        self.assertEqual([seed["weights"] for seed in cell["seeds"]], names)
        master = self.saved(cell, 1)["conv.weight"]
        self.assertFalse(master.equal(master.bfloat16().float()))
        self.assertFalse(master.equal(self.saved(cell, 0)["conv.weight"]))
        refusal = self.call("s.yaml", "--out=r", "--force", f"--set=weights=r/{names[0]}", code=2)
        self.assertIn("which they start from", refusal)

    def test_gpt2_has_transformers_names_and_transposed_matrices(self) -> None:
        (np.arange(200, dtype=np.uint16) % 11).tofile(self.folder / "text.bin")
        model = {"name": "gpt2", "width": 8, "depth": 1, "positions": 6}
        usual: dict[str, Any] = {
            "model": model,
            "backend": "reference",
            "batch": 4,
            "input": [4],
            "epochs": 1,
        }
        usual["data"] = {"name": "tokens", "path": "text.bin"}
        (first,) = self.cells(**usual, classes=11, save_weights=True)
        state = self.saved(first)
        self.assertEqual(state["transformer.wpe.weight"].shape, (6, 8))
        self.assertEqual(state["transformer.h.0.attn.c_attn.weight"].shape, (8, 24))
        self.assertTrue(state.pop("lm_head.weight").equal(state["transformer.wte.weight"]))
        # As published: without the prefix and the head, and with the mask.
        state = {name.removeprefix("transformer."): tensor for name, tensor in state.items()}
        self.save(state | {"h.0.attn.bias": torch.ones(1, 1, 6, 6)})
        (again,) = self.cells(**usual, weights="w.safetensors", **{"optimizer.lr": 0})
        self.assertEqual(again["settings"]["classes"], 11)
        self.assertEqual(again["epochs"][0]["test_loss"], first["epochs"][0]["test_loss"])

    def test_a_cell_that_fails_after_training_leaves_no_file(self) -> None:
        faulty = {"path": str(BUILT_TESTS / "plugins/faulty.so"), "fault": "exit"}
        (cell,) = self.trained(1, backend=faulty)
        self.assertEqual((cell["status"], len(cell["epochs"])), ("failed", 2))
        self.assertNotIn("weights", cell["seeds"][0])
        self.assertEqual(list((self.folder / "r/weights").iterdir()), [])

    def test_an_onnx_model_loads_and_saves_under_its_modules_names(self) -> None:
        warnings.simplefilter("ignore")
        keep = {"dynamo": False, "do_constant_folding": False}
        torch.onnx.export(small(9), (self.x,), self.folder / "net.onnx", **keep)
        (cell,) = self.trained(model="net.onnx")
        net = small()
        self.check_test_loss(cell, net, self.images, self.labels)
        self.save(self.saved(cell))
        self.check_prediction("net.onnx", self.x, net(self.x))


class Initialisers(WithTorch):
    def test_airbench_starts_from_whitening_identities_and_a_head_of_deviation_1(self) -> None:
        data, _, _ = self.write_images(side=32)
        (cell,) = self.cells(
            model={"name": "airbench94", "widths": [32, 8, 8]},
            data=data,
            backend="reference",
            batch=8,
            epochs=1,
            optimizer={"name": "sgd", "lr": 1e-9},
            measure={"steps": 1, "warmup": 0},
            verify=False,
            save_weights=True,
        )
        state = self.saved(cell)
        images = (torch.from_numpy(np.load(self.folder / "d.npz")["x_train"]) / 255 - 0.5) / 0.25
        patches = nn.functional.unfold(images.double(), 2).transpose(1, 2).reshape(-1, 12)
        values, vectors = torch.linalg.eigh(patches.T @ patches / len(patches))
        wanted = (vectors / (values + 5e-4).sqrt()).T.float()
        filters = state["whiten.weight"].reshape(24, 12)
        signs = (filters[:12] * wanted).sum(1, keepdim=True).sign()
        torch.testing.assert_close(filters, torch.cat([signs * wanted, -signs * wanted]))
        first = state["block1.conv1.weight"]
        torch.testing.assert_close(first[:24], nn.init.dirac_(torch.empty(24, 24, 3, 3)))
        self.assertAlmostEqual(first[24:].abs().max().item(), (24 * 9) ** -0.5, delta=1e-3)
        self.assertAlmostEqual(state["head.weight"].std().item(), 1, places=5)
        described = json.loads(self.call("describe", "airbench94", "--json"))
        self.assertEqual(described["parameters"], 1_971_640)  # Without the gammas.


class Published(WithTorch):
    def test_gpt2_gives_transformers_loss(self) -> None:
        from huggingface_hub import hf_hub_download
        from transformers import AutoTokenizer, GPT2LMHeadModel

        name = "openai-community/gpt2"
        text = (
            "A benchmark is only as good as its checks: a fast kernel that is wrong is of no use."
        )
        ids = AutoTokenizer.from_pretrained(name)(text, return_tensors="pt").input_ids
        net = GPT2LMHeadModel.from_pretrained(name).eval()
        wanted = net(ids, labels=ids).loss.item()
        ids.numpy().astype(np.uint16).tofile(self.folder / "text.bin")
        (cell,) = self.cells(
            model="gpt2",
            weights=hf_hub_download(name, "model.safetensors"),
            data={"name": "tokens", "path": "text.bin"},
            input=[ids.shape[1] - 1],
            backend="onednn",
            batch=1,
            epochs=1,
            optimizer={"name": "sgd", "lr": 0},
            measure={"steps": 1, "warmup": 0},
            verify=False,
            save_weights=True,
        )
        print(f"transformers: {wanted}, bench-host: {cell['epochs'][0]['test_loss']}")
        self.assertAlmostEqual(cell["epochs"][0]["test_loss"], wanted, delta=1e-4)
        net.load_state_dict(self.saved(cell), strict=True)
        self.assertEqual(net(ids, labels=ids).loss.item(), wanted)


if __name__ == "__main__":
    main(["Loading", "Saving", "Initialisers"])
