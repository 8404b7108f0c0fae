#!/usr/bin/env python3
"""Write pytorch_values.json: PyTorch's fp64 results for every op, and for three SGD steps.

Needs torch.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from counter_random import dropout
from pytorch_case import Json, case, draw, gradients, product_cases, stored
from shape_cases import shape_cases
from token_cases import token_cases
from torch import Tensor, nn


def conv_cases(kernel: tuple[int, int], **geometry: Any) -> list[Json]:
    x, w, b = draw(2, 2, 5, 4), draw(3, 2, *kernel), draw(3)
    y = F.conv2d(x, w, b, geometry["stride"], geometry["pad"], geometry["dilation"])
    return product_cases("conv", y, [x, w, b], **geometry)


def grouped_conv_cases() -> list[Json]:
    geometry: Json = {"stride": [1, 2], "pad": [1, 1], "dilation": [1, 1], "groups": [2]}
    x, w, b = draw(2, 4, 3, 4), draw(6, 2, 3, 3), draw(6)
    return product_cases("conv", F.conv2d(x, w, b, (1, 2), 1, 1, 2), [x, w, b], **geometry)


def linear_cases() -> list[Json]:
    x, w, b = draw(3, 2, 2, 3), draw(4, 2, 2, 3), draw(4)
    return product_cases("linear", F.linear(x.flatten(1), w.flatten(1), b), [x, w, b])


def batch_norm_cases() -> list[Json]:
    x, gamma, beta = draw(2, 3, 2, 3), draw(3), draw(3)
    before = [draw(3).detach(), draw(3).detach().abs() + 0.5]
    after = [statistic.clone() for statistic in before]
    y, mean, invstd = torch.native_batch_norm(x, gamma, beta, after[0], after[1], True, 0.1, 1e-5)
    dy, *back = gradients(y, x, gamma, beta)
    inputs = [x, gamma, beta, *before]
    inferred = F.batch_norm(x, before[0], before[1], gamma, beta, eps=1e-3)
    return [
        case("batch_norm", inputs, [y, mean, invstd, *after], eps=[1e-5], momentum=[0.1]),
        case("batch_norm_backward", [dy, x, gamma, mean, invstd], back),
        case("batch_norm_inference", inputs, [inferred], eps=[1e-3]),
    ]


def pooling_cases() -> list[Json]:
    geometry: Json = {"kernel": [3, 3], "stride": [2, 2], "pad": [1, 1]}
    x = draw(2, 2, 5, 4)
    y, index = F.max_pool2d(x, 3, 2, 1, return_indices=True)
    # PyTorch numbers the winner within the image, and the graph within its window.
    rows = index // 4 - (torch.arange(3)[:, None] * 2 - 1)
    columns = index % 4 - (torch.arange(2) * 2 - 1)
    winners = rows * 3 + columns
    dy, dx = gradients(y, x)
    mean = F.avg_pool2d(x, 3, 2, 1)
    dmean, dx_of_mean = gradients(mean, x)
    return [
        case("max_pool", [x], [y, winners], **geometry),
        case("max_pool_backward", [dy, winners], [dx], **geometry),
        case("avg_pool", [x], [mean], **geometry),
        case("avg_pool_backward", [dmean], [dx_of_mean], **geometry),
    ]


def adaptive_pooling_cases() -> list[Json]:
    """Five rows shrink to three, and three columns grow to four."""
    x = draw(2, 2, 5, 3)
    y, index = F.adaptive_max_pool2d(x, (3, 4), return_indices=True)
    top, left = torch.tensor([[0], [1], [3]]), torch.tensor([0, 0, 1, 2])
    winners = (index // 3 - top) * torch.tensor([1, 2, 2, 1]) + index % 3 - left
    dy, dx = gradients(y, x)
    mean = F.adaptive_avg_pool2d(x, (3, 4))
    dmean, dx_of_mean = gradients(mean, x)
    return [
        case("adaptive_max_pool", [x], [y, winners]),
        case("adaptive_max_pool_backward", [dy, winners], [dx]),
        case("adaptive_avg_pool", [x], [mean]),
        case("adaptive_avg_pool_backward", [dmean], [dx_of_mean]),
    ]


def head_cases() -> list[Json]:
    x, rows, scale = draw(2, 3, 2, 2), draw(3, 8), torch.tensor(8.0)
    y = F.softmax(x, 1)
    dy, dx = gradients(y, x)
    (dx_of_sum,) = torch.autograd.grad(x.sum() * 0.5 * scale, x)
    return [
        case("softmax", [x], [y]),
        case("softmax_backward", [dy, y], [dx]),
        case("sum", [x], [x.sum()]),
        case("sum_backward", [scale], [dx_of_sum], weight=[0.5]),
        case("dropout", [rows], [dropout(rows, 0.25, 5)], p=[0.25], seed=[5]),
    ]


def elementwise_cases() -> list[Json]:
    a, b, c = draw(2, 3, 2, 2), draw(2, 3, 2, 2), draw(2, 1, 2, 2)
    y = F.relu(a)
    dy, da = gradients(y, a)
    joined = torch.cat([a, c, b], 1)
    djoined, dc = gradients(joined, c)
    return [
        case("relu", [a], [y]),
        case("relu_backward", [dy, y], [da]),
        case("add", [a, b], [a + b]),
        case("cast", [a], [a.double()]),
        case("concat", [a, c, b], [joined]),
        case("slice", [djoined], [dc], offset=[3]),
    ]


def activation_pair(op: str, x: Tensor, y: Tensor, **attributes: list[float]) -> list[Json]:
    dy, dx = gradients(y, x)
    return [case(op, [x], [y], **attributes), case(f"{op}_backward", [dy, x], [dx], **attributes)]


def function_cases() -> list[Json]:
    x = torch.tensor([-6, -1.25, -0.125, 0, 0.5, 4.5]).double().requires_grad_()
    positive = (x.abs() + 0.25).detach().requires_grad_()
    return [
        *activation_pair("elu", x, 0.75 * F.elu(x, 1.5), alpha=[1.5], scale=[0.75]),
        *activation_pair("tanh", x, x.tanh()),
        *activation_pair("mish", x, F.mish(x)),
        *activation_pair("softplus", x, F.softplus(x)),
        *activation_pair("affine", x, 0.5 - 0.75 * x, scale=[-0.75], shift=[0.5]),
        *activation_pair("erf", x, x.erf()),
        *activation_pair("exp", x, x.exp()),
        *activation_pair("log", positive, positive.log()),
        *activation_pair("power", positive, positive**-0.5, exponent=[-0.5]),
        *activation_pair("power", x, x**3, exponent=[3]),
    ]


def gating_cases() -> list[Json]:
    x, factor = (4 * draw(2, 3, 2, 4)).detach().requires_grad_(), draw(2, 3, 1, 1)
    functions: list[tuple[str, Tensor, dict[str, list[float]]]] = [
        ("clip", F.hardtanh(x, -1, 2.5), {"min": [-1], "max": [2.5]}),
        ("sigmoid", torch.sigmoid(x), {}),
        ("silu", F.silu(x), {}),
        ("hard_sigmoid", F.relu6(x + 3) / 6, {"alpha": [1 / 6], "beta": [0.5]}),
        ("hard_swish", F.hardswish(x), {}),
        ("leaky_relu", F.leaky_relu(x, 0.2), {"negative_slope": [0.2]}),
        ("gelu", F.gelu(x), {"approximate": [0]}),
        ("gelu", F.gelu(x, approximate="tanh"), {"approximate": [1]}),
    ]
    cases = []
    for op, y, attributes in functions:
        cases += activation_pair(op, x, y, **attributes)
    dy, dfactor = gradients(x * factor, factor)
    return [
        *cases,
        case("multiply", [x, factor], [x * factor]),
        case("multiply", [x, dy], [x * dy]),
        case("multiply_backward", [dy, x], [dfactor]),
        case("reshape", [x], [x.reshape(2, 4, 3, 2)]),
    ]


def loss_cases() -> list[Json]:
    logits, labels = draw(6, 3), torch.randint(3, (6,))
    loss, scale = F.cross_entropy(logits, labels), torch.tensor(8.0)
    (dlogits,) = torch.autograd.grad(loss * 0.5 * scale, logits)
    return [
        case("cross_entropy", [logits, labels], [loss, (logits.argmax(1) == labels).sum()]),
        case("cross_entropy_backward", [logits, labels, scale], [dlogits], weight=[0.5]),
    ]


def small_resnet() -> tuple[nn.Module, Callable[[Tensor], Tensor]]:
    """The twin of small_resnet.yaml."""
    net = nn.ModuleDict({"fc": nn.Linear(5, 3)})
    for conv, norm, sizes in [
        ("stem", "stem_bn", (3, 4, 3, 1, 1)),
        ("conv1", "bn1", (4, 4, 3, 1, 1)),
        ("conv2", "bn2", (4, 5, 3, 2, 1)),
        ("conv3", "bn3", (5, 5, 3, 1, 1)),
        ("shortcut", "shortcut_bn", (4, 5, 1, 2, 0)),
    ]:
        net[conv] = nn.Conv2d(*sizes, bias=False)
        net[norm] = nn.BatchNorm2d(sizes[1])

    def forward(x: Tensor) -> Tensor:
        first = F.relu(net["stem_bn"](net["stem"](x)))
        second = F.relu(net["bn1"](net["conv1"](first)) + first)
        branch = net["bn3"](net["conv3"](F.relu(net["bn2"](net["conv2"](second)))))
        third = F.relu(branch + net["shortcut_bn"](net["shortcut"](second)))
        logits: Tensor = net["fc"](third.mean((2, 3)))
        return logits

    return net.double(), forward


def training() -> Json:
    net, forward = small_resnet()
    for parameter in net.parameters():
        parameter.data = draw(*parameter.shape).detach() / 2

    def state() -> Json:
        tensors = net.state_dict().items()
        return {name: stored(t)["values"] for name, t in tensors if t.is_floating_point()}

    pixels, labels = torch.randint(256, (4, 3, 6, 6)), torch.tensor([0, 2, 1, 2])
    images = (pixels.double() / 255 - 0.5) / 0.25
    result: Json = {"pixels": pixels.flatten().tolist(), "labels": labels.tolist(), "losses": []}
    result["before"] = state()
    sgd = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9, weight_decay=5e-4)
    for _ in range(3):
        sgd.zero_grad()
        loss = F.cross_entropy(forward(images), labels)
        torch.autograd.backward(loss)
        sgd.step()
        result["losses"].append(loss.item())
    result["after"] = state()
    net.eval()
    result["test_loss"] = F.cross_entropy(forward(images), labels).item()
    return result


def main() -> None:
    torch.manual_seed(0)
    ops = [
        *conv_cases((3, 3), stride=[1, 1], pad=[1, 1], dilation=[1, 1]),
        *conv_cases((3, 2), stride=[2, 3], pad=[2, 0], dilation=[2, 1]),
        *linear_cases(),
        *batch_norm_cases(),
        *pooling_cases(),
        *elementwise_cases(),
        *loss_cases(),
        *grouped_conv_cases(),
        *adaptive_pooling_cases(),
        *head_cases(),
        *gating_cases(),
        *function_cases(),
        *shape_cases(),
        *token_cases(),
    ]
    values = {"torch": torch.__version__, "ops": ops, "training": training()}
    text = json.dumps(values, separators=(",", ":"))
    Path(__file__).with_name("pytorch_values.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
