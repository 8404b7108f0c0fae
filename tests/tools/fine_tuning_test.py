"""Fine-tunes timm/resnet18.a1_in1k, which it downloads, on a folder of Fashion-MNIST's images."""

import gzip
import unittest
from pathlib import Path

from program import main, skip_without

skip_without("torch", "torchvision", "safetensors", "onnx", "timm", "huggingface_hub", "PIL")

import numpy as np  # noqa: E402
import timm  # noqa: E402
import torch  # noqa: E402
from PIL import Image  # noqa: E402
from torch_checks import WithTorch  # noqa: E402
from torchvision import datasets, transforms  # noqa: E402

FASHION = Path("/usr/share/datasets/fashion-mnist")
CLASSES = {1: "trouser", 2: "pullover", 7: "sneaker", 8: "bag"}
MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
SIDE = 40


@unittest.skipUnless(FASHION.is_dir(), "Debian's dataset-fashion-mnist is not installed")
class FineTuning(WithTorch):
    def write_folder(self) -> None:
        def read(name: str, header: int) -> bytes:
            return gzip.decompress((FASHION / f"t10k-{name}-ubyte.gz").read_bytes())[header:]

        images = np.frombuffer(read("images-idx3", 16), np.uint8).reshape(-1, 28, 28)
        labels = np.frombuffer(read("labels-idx1", 8), np.uint8)
        for label, name in CLASSES.items():
            for i, image in enumerate(images[labels == label][:105]):
                folder = self.folder / "clothes" / ("train" if i < 80 else "val") / name
                folder.mkdir(parents=True, exist_ok=True)
                Image.fromarray(image).save(folder / f"{i}.png")

    def test_pytorch_gets_the_same_accuracy_from_the_saved_weights(self) -> None:
        self.write_folder()
        (cell,) = self.cells(
            model={"name": "timm:resnet18.a1_in1k", "pretrained": True},
            data={"path": "clothes", "mean": MEAN, "deviation": DEVIATION},
            input=[3, SIDE, SIDE],
            classes=len(CLASSES),
            augment=False,
            backend="onednn",
            batch=16,
            optimizer={"name": "adamw", "lr": 1e-3},
            epochs=1,
            save_weights=True,
            measure={"steps": 1, "warmup": 0},
        )
        self.assertTrue(cell["verified"])
        self.assertGreater(cell["test_accuracy"], 0.8)

        steps = [
            transforms.Resize(SIDE),
            transforms.ToTensor(),
            transforms.Normalize(MEAN, DEVIATION),
        ]
        test_set = datasets.ImageFolder(self.folder / "clothes/val", transforms.Compose(steps))
        x, labels = torch.utils.data.default_collate(list(test_set))
        net = timm.create_model("resnet18", num_classes=len(CLASSES))
        with torch.no_grad():
            self.check_test_loss(cell, net, x, labels)
            correct = (net(x).argmax(1) == labels).sum().item()
        self.assertEqual(correct / len(labels), cell["test_accuracy"])


if __name__ == "__main__":
    main()
