#!/usr/bin/env python3
"""Write torchvision_values.json: what the originals of the shipped models compute in fp64.

Needs torch and torchvision. Weights and input are not stored: zoo_test.cpp draws the same ones.
Each gradient is stored as its norm and its product with a random vector.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import torchvision
from counter_random import dropout, signed
from torch import Tensor, nn
from torch_networks import Gpt2, unet
from torchvision import models
from torchvision.models.convnext import CNBlockConfig
from torchvision.models.resnet import Bottleneck

BATCH = 2
CLASSES = 10
FOLD = 23  # More logits than this are summed by their index modulo this.


def whole(name: str, **options: float) -> Callable[[], nn.Module]:
    return partial(models.get_model, name, num_classes=CLASSES, **options)


def convnext() -> nn.Module:
    stages = map(CNBlockConfig, (8, 16, 32, 64), (16, 32, 64, None), (1, 1, 2, 1))
    return models.ConvNeXt(list(stages), num_classes=CLASSES)


# Each is a model's name, its params, one sample's shape, and the same network in PyTorch.
CASES: list[tuple[str, dict[str, Any], list[int], Callable[[], nn.Module]]] = [
    ("resnet50", {}, [3, 64, 64], whole("resnet50")),
    ("vgg16", {}, [3, 64, 64], whole("vgg16")),
    ("densenet121", {}, [3, 64, 64], whole("densenet121")),
    ("mobilenet_v2", {}, [3, 64, 64], whole("mobilenet_v2")),
    ("efficientnet_b0", {}, [3, 64, 64], whole("efficientnet_b0", stochastic_depth_prob=0)),
    (
        "resnext50_32x4d",
        {"depths": [2, 1, 1, 1], "groups": 4, "group_width": 2},
        [3, 40, 40],
        lambda: models.ResNet(Bottleneck, [2, 1, 1, 1], CLASSES, groups=4, width_per_group=2),
    ),
    ("convnext_tiny", {"width": 8, "depths": [1, 1, 2, 1]}, [3, 64, 64], convnext),
    (
        "vit_b_16",
        {"width": 48, "depth": 2, "heads": 3},
        [3, 48, 48],
        lambda: models.VisionTransformer(48, 16, 2, 3, 48, 4 * 48, num_classes=CLASSES),
    ),
    ("unet", {"width": 4}, [3, 32, 48], lambda: unet(CLASSES, width=4, levels=4)),
    (
        "gpt2",
        {"width": 128, "depth": 2, "positions": 16},
        [1, 1, 12],
        lambda: Gpt2(CLASSES, width=128, depth=2, heads=2, positions=16),
    ),
]


def channels_last(key: int, shape: list[int]) -> Tensor:
    """Uniform in [-1, 1), drawn with the channels innermost."""
    n, c, h, w = shape + [1] * (4 - len(shape))
    values = signed(key, n * c * h * w).reshape(n, h, w, c)
    return values.permute(0, 3, 1, 2)


def like(key: int, parameter: Tensor) -> Tensor:
    if parameter.dim() == 3:  # Positions, class tokens and channel scales have that order.
        return signed(key, parameter.numel()).reshape(parameter.shape)
    # VGG's first linear layer is a filter over 512x7x7 features.
    shape = [4096, 512, 7, 7] if parameter.shape[1:] == (25088,) else list(parameter.shape)
    return channels_last(key, shape).reshape(parameter.shape)


def measure(net: nn.Module, sample: list[int]) -> dict[str, Any]:
    parameters = list(net.parameters())
    initial = [float(f"{p.detach().square().mean().sqrt():.4g}") for p in parameters]
    for index, (label, parameter) in enumerate(net.named_parameters()):
        values = like(index, parameter)
        if parameter.dim() in (2, 4):
            parameter.data = values * (6 / parameter[0].numel()) ** 0.5
        else:
            parameter.data = values / 4 + (1 if label.endswith("weight") else 0)
    for seed, layer in enumerate(m for m in net.modules() if isinstance(m, nn.Dropout) and m.p):
        layer.forward = lambda x, seed=seed, p=layer.p: dropout(x, p, seed)

    x = channels_last(10_000, [BATCH, *sample]).contiguous()
    logits = net(((x + 1) / 2 * CLASSES).long().flatten(1) if isinstance(net, Gpt2) else x)
    rows = logits.movedim(1, -1).reshape(-1, CLASSES)
    labels = (3 + 4 * torch.arange(len(rows)) + torch.arange(len(rows)) // 7) % CLASSES
    gradients = torch.autograd.grad(F.cross_entropy(rows, labels), parameters)
    return {
        "logits": [rows.flatten()[i::FOLD].sum().item() for i in range(min(FOLD, rows.numel()))],
        "initial_rms": initial,
        "norms": [g.norm().item() for g in gradients],
        "products": [(g * like(20_000 + i, g)).sum().item() for i, g in enumerate(gradients)],
    }


def main() -> None:
    torch.manual_seed(0)
    values: dict[str, Any] = {"torchvision": torchvision.__version__}
    for name, params, sample, make in CASES:
        case = {"model": {"name": name, **params}, "input": sample}
        values[name] = case | measure(make().double(), sample)
    text = json.dumps(values, separators=(",", ":"))
    Path(__file__).with_name("torchvision_values.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
