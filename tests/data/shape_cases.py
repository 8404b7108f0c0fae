"""Cases for the ops that change a tensor's shape: by broadcasting, indexing or resampling."""

from typing import Any

import torch
import torch.nn.functional as F
from pytorch_case import Json, case, draw, gradients, product_cases
from torch import Tensor


def linear_pair(op: str, x: Tensor, y: Tensor, **attributes: Any) -> list[Json]:
    """For an op whose backward node reads dy alone."""
    dy, dx = gradients(y, x)
    return [case(op, [x], [y], **attributes), case(f"{op}_backward", [dy], [dx], **attributes)]


def broadcast_cases() -> list[Json]:
    x, factor = draw(2, 3, 2, 2), draw(2, 3, 2, 2)
    rows, columns, slope = draw(1, 3, 2, 1), draw(2, 1, 1, 2), draw(1, 3, 1, 1)
    divisor = draw(1, 1, 2, 2).abs() + 0.5
    y = F.prelu(x, slope.flatten())
    dy, dx = gradients(y, x)
    return [
        case("broadcast_add", [x, rows], [x - rows], alpha=[-1]),
        case("broadcast_multiply", [x, columns], [x * columns]),
        case("broadcast_divide", [x, divisor], [x / divisor]),
        case("broadcast_where", [x, rows], [torch.where(rows > 0, x, 0)], invert=[0]),
        case("broadcast_where", [x, columns], [torch.where(columns > 0, 0, x)], invert=[1]),
        case("prelu", [x, slope], [y]),
        case("prelu_backward", [dy, x, slope], [dx]),
        case("expand", [rows], [0.5 * rows.expand_as(x)], scale=[0.5]),
        case("expand", [columns], [columns.expand_as(x)], scale=[1]),
        case("reduce_sum", [x], [0.5 * x.sum_to_size(rows.shape)], scale=[0.5]),
        case("reduce_sum", [x, factor], [-(x * factor).sum_to_size(columns.shape)], scale=[-1]),
        case("reduce_sum", [x], [x], scale=[1]),
        case("reduce_sum", [x], [x.sum()], scale=[1]),
    ]


def reordering_cases() -> list[Json]:
    x, row, column = draw(2, 2, 3, 4), draw(2, 2, 1, 4), draw(2, 2, 3, 1)
    y = x.view(2, 3, 2, 2, 2).permute(0, 3, 1, 4, 2).reshape(2, 4, 2, 3)
    sliced = x[:, 1:, ::2, :].flip(3)[..., ::2]
    return [
        case("permute", [x], [y], shape=[3, 2, 2, 2], order=[2, 0, 3, 1]),
        case("spatial_concat", [row, x], [torch.cat([row, x], 2)], axis=[1]),
        case("spatial_concat", [x, column], [torch.cat([x, column], 3)], axis=[2]),
        *linear_pair("strided_slice", x, sliced, start=[1, 0, 3], step=[1, 2, -2]),
    ]


def pad_cases() -> list[Json]:
    cases = []
    for mode, name in enumerate(("constant", "reflect", "replicate", "circular")):
        x, value = draw(1, 2, 2, 3), 0.5 if mode == 0 else 0
        y = F.pad(x[:, None], (2, 1, 0, 1, 1, 0), name, value)[:, 0]
        cases += linear_pair("pad", x, y, before=[1, 0, 2], mode=[mode], value=[value])
    return cases


def asymmetric_bilinear(x: Tensor, height: int, width: int) -> Tensor:
    """PyTorch has these coordinates only as a grid."""
    down, across = (
        2 * torch.arange(out).double() * size / out / (size - 1) - 1
        for size, out in zip(x.shape[2:], (height, width), strict=True)
    )
    grid = torch.stack(torch.meshgrid(across, down, indexing="xy"), 2).expand(len(x), -1, -1, -1)
    return F.grid_sample(x, grid, padding_mode="border", align_corners=True)


def resize_cases() -> list[Json]:
    """Two rows grow to five, and five columns shrink to three."""
    x = draw(2, 1, 2, 5)
    cases = []
    for mode, coordinates, y in [
        (0, 0, F.interpolate(x, (5, 3), mode="nearest")),
        (0, 1, F.interpolate(x, (5, 3), mode="nearest-exact")),
        (1, 0, asymmetric_bilinear(x, 5, 3)),
        (1, 1, F.interpolate(x, (5, 3), mode="bilinear")),
        (1, 2, F.interpolate(x, (5, 3), mode="bilinear", align_corners=True)),
        (1, 2, F.interpolate(x, (1, 2), mode="bilinear", align_corners=True)),
    ]:
        cases += linear_pair("resize", x, y, mode=[mode], coordinates=[coordinates])
    return cases


def conv_transpose_cases() -> list[Json]:
    geometry: Json = {"stride": [2, 3], "pad": [1, 0], "dilation": [2, 1], "groups": [2]}
    x, w, b = draw(1, 4, 2, 2), draw(4, 1, 3, 2), draw(2)
    y = F.conv_transpose2d(x, w, b, (2, 3), (1, 0), (0, 1), 2, (2, 1))
    cases = product_cases("conv_transpose", y, [x, w, b], **geometry)
    geometry = {"stride": [1, 1], "pad": [0, 0], "dilation": [1, 1]}
    x, w, b = draw(2, 2, 1, 1), draw(2, 3, 2, 2), draw(3)  # The filter covers the result.
    y = F.conv_transpose2d(x, w, b)
    return cases + product_cases("conv_transpose", y, [x, w, b], **geometry)


def uneven_pool_cases() -> list[Json]:
    """Under ceil_mode, the last windows reach past the padding."""
    x = draw(1, 2, 4, 4)
    window: Json = {"kernel": [3, 3], "stride": [2, 2]}
    ceil: Json = {**window, "pad": [1, 0], "ceil_mode": [1]}
    ends: Json = {**window, "pad": [1, 0], "pad_end": [0, 1]}
    y, index = F.max_pool2d(x, 3, 2, (1, 0), ceil_mode=True, return_indices=True)
    rows = index // 4 - (torch.arange(3)[:, None] * 2 - 1)
    argmax = rows * 3 + index % 4 - torch.arange(2) * 2
    dy, dx = gradients(y, x)
    padded, real = (F.avg_pool2d(F.pad(t, (0, 1, 1, 0)), 3, 2) for t in (x, torch.ones_like(x)))
    counted, uncounted = (F.avg_pool2d(x, 3, 2, (1, 0), True, counts) for counts in (True, False))
    return [
        case("max_pool", [x], [y, argmax], **ceil),
        case("max_pool_backward", [dy, argmax], [dx], **ceil),
        *linear_pair("avg_pool", x, counted, **ceil),
        *linear_pair("avg_pool", x, uncounted, **ceil, count_pad=[0]),
        *linear_pair("avg_pool", x, padded, **ends),
        case("avg_pool", [x], [padded / real], **ends, count_pad=[0]),
    ]


def shape_cases() -> list[Json]:
    return [
        *broadcast_cases(),
        *reordering_cases(),
        *pad_cases(),
        *resize_cases(),
        *conv_transpose_cases(),
        *uneven_pool_cases(),
    ]
