"""One node with its values, as pytorch_values.json holds it.

Tensors are stored as N, C, H, W sizes and channels-last values.
"""

from typing import Any

import torch
from torch import Tensor

Json = dict[str, Any]


def draw(*sizes: int) -> Tensor:
    """Multiples of 1/8, which are short in JSON and give max pooling and ReLU some ties."""
    return (torch.randint(-12, 13, sizes).double() / 8).requires_grad_()


def stored(tensor: Tensor) -> Json:
    if tensor.dim() == 1 and tensor.is_floating_point():
        tensor = tensor[None]
    tensor = tensor.detach().reshape(*tensor.shape, *[1] * (4 - tensor.dim()))
    return {"shape": list(tensor.shape), "values": tensor.permute(0, 2, 3, 1).flatten().tolist()}


def case(op: str, inputs: list[Tensor], outputs: list[Tensor], **attributes: list[float]) -> Json:
    return {
        "op": op,
        "attributes": attributes,
        "inputs": [stored(tensor) for tensor in inputs],
        "outputs": [stored(tensor) for tensor in outputs],
    }


def gradients(y: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
    """A random gradient for y, then what it gives each input."""
    dy = draw(*y.shape)
    return (dy, *torch.autograd.grad(y, inputs, dy))


def product_cases(op: str, y: Tensor, inputs: list[Tensor], **attributes: Any) -> list[Json]:
    x, w, _ = inputs
    dy, dx, dw, db = gradients(y, *inputs)
    return [
        case(op, inputs, [y], **attributes),
        case(f"{op}_backward_data", [dy, w], [dx], **attributes),
        case(f"{op}_backward_weights", [dy, x], [dw], **attributes),
        case("bias_backward", [dy], [db]),
    ]
