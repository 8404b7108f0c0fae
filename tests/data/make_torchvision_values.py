#!/usr/bin/env python3
"""Write torchvision_values.json: what three of torchvision's networks compute in fp64.

Needs torch and torchvision. Weights and input are not stored: zoo_test.cpp draws the same ones.
Each gradient is stored as its norm and its product with a random vector.
"""

import json
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import torchvision
from counter_random import dropout, signed
from torch import Tensor, nn

CLASSES = 10
LABELS = [3, 7]


def channels_last(key: int, shape: list[int]) -> Tensor:
    """Uniform in [-1, 1), drawn with the channels innermost."""
    n, c, h, w = shape + [1] * (4 - len(shape))
    values = signed(key, n * c * h * w).reshape(n, h, w, c)
    return values.permute(0, 3, 1, 2)


def like(key: int, parameter: Tensor) -> Tensor:
    # VGG's first linear layer is a filter over 512x7x7 features.
    shape = [4096, 512, 7, 7] if parameter.shape[1:] == (25088,) else list(parameter.shape)
    return channels_last(key, shape).reshape(parameter.shape)


def measure(name: str) -> dict[str, Any]:
    net = torchvision.models.get_model(name, num_classes=CLASSES).double()
    parameters = list(net.parameters())
    initial = [float(f"{p.detach().square().mean().sqrt():.4g}") for p in parameters]
    for index, (label, parameter) in enumerate(net.named_parameters()):
        values = like(index, parameter)
        if parameter.dim() > 1:
            parameter.data = values * (6 / parameter[0].numel()) ** 0.5
        else:
            parameter.data = values / 4 + (1 if label.endswith("weight") else 0)
    for seed, layer in enumerate(m for m in net.modules() if isinstance(m, nn.Dropout)):
        layer.forward = lambda x, seed=seed, p=layer.p: dropout(x, p, seed)

    logits = net(channels_last(10_000, [len(LABELS), 3, 64, 64]).contiguous())
    gradients = torch.autograd.grad(F.cross_entropy(logits, torch.tensor(LABELS)), parameters)
    return {
        "logits": logits.flatten().tolist(),
        "initial_rms": initial,
        "norms": [g.norm().item() for g in gradients],
        "products": [(g * like(20_000 + i, g)).sum().item() for i, g in enumerate(gradients)],
    }


def main() -> None:
    torch.manual_seed(0)
    models = {name: measure(name) for name in ("resnet50", "vgg16", "densenet121")}
    text = json.dumps({"torchvision": torchvision.__version__, **models}, separators=(",", ":"))
    Path(__file__).with_name("torchvision_values.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
