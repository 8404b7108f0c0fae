"""Replaces layer norm, forward and backward. The scenario's `rest` runs all the other ops.

A kernel takes the op's inputs, then its outputs, then its attributes, as docs/ops.md lists them.
The tensors are the host's own memory. It is captured in a CUDA graph, so it must not wait for the
GPU, and Python's time is not measured.
"""

import torch
import triton
import triton.language as tl
from bench_host import kernels
from torch import Tensor

MOST_COLUMNS = 8192  # A program holds a row in registers.
MOST_PARTS = 512  # Programs that each sum some rows' share of dgamma and dbeta.


# One program for each row. Memory-bound: it reads x and writes y once.
@triton.jit
def normalise(x, gamma, beta, y, mean, invstd, stride, columns, eps, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    column = tl.arange(0, BLOCK)
    inside = column < columns
    values = tl.load(x + row * stride + column, inside, 0.0).to(tl.float32)
    centre = tl.sum(values) / columns
    centred = tl.where(inside, values - centre, 0.0)
    factor = 1 / tl.sqrt(tl.sum(centred * centred) / columns + eps)
    scale = tl.load(gamma + column, inside, 0.0).to(tl.float32)
    shift = tl.load(beta + column, inside, 0.0).to(tl.float32)
    tl.store(y + row * stride + column, centred * factor * scale + shift, inside)
    tl.store(mean + row, centre)
    tl.store(invstd + row, factor)


# Each program writes dx for ROWS rows, and their sums for dgamma and dbeta to its row of `parts`.
@triton.jit
def differentiate(
    dy,
    x,
    mean,
    invstd,
    gamma,
    dx,
    parts,
    stride,
    rows,
    columns,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
):
    part = tl.program_id(0).to(tl.int64)
    column = tl.arange(0, BLOCK)
    scale = tl.load(gamma + column, column < columns, 0.0).to(tl.float32)
    dgamma = tl.zeros([BLOCK], tl.float32)
    dbeta = tl.zeros([BLOCK], tl.float32)
    for i in range(ROWS):
        row = part * ROWS + i
        inside = (column < columns) & (row < rows)
        at = row * stride + column
        gradient = tl.load(dy + at, inside, 0.0).to(tl.float32)
        values = tl.load(x + at, inside, 0.0).to(tl.float32)
        factor = tl.load(invstd + row, row < rows, 0.0)
        normal = (values - tl.load(mean + row, row < rows, 0.0)) * factor
        dnormal = gradient * scale
        along = tl.sum(dnormal * normal) / columns
        tl.store(dx + at, (dnormal - tl.sum(dnormal) / columns - normal * along) * factor, inside)
        dgamma += gradient * normal
        dbeta += gradient
    tl.store(parts + 2 * part * BLOCK + column, dgamma)
    tl.store(parts + (2 * part + 1) * BLOCK + column, dbeta)


# Each program adds up all the parts for 16 columns, without atomics, so in a fixed order.
@triton.jit
def sum_parts(parts, dgamma, dbeta, count, columns, PARTS: tl.constexpr, BLOCK: tl.constexpr):
    part = tl.arange(0, PARTS)[:, None]
    column = tl.program_id(0) * 16 + tl.arange(0, 16)
    at = parts + 2 * part * BLOCK + column[None, :]
    inside = (part < count) & (column[None, :] < columns)
    tl.store(dgamma + column, tl.sum(tl.load(at, inside, 0.0), 0), column < columns)
    tl.store(dbeta + column, tl.sum(tl.load(at + BLOCK, inside, 0.0), 0), column < columns)


def fits(node: kernels.Node) -> bool:
    """A node that a kernel declines goes to `rest`."""
    x = node.inputs[0]
    return x.shape[1] <= MOST_COLUMNS and x.strides[1] == 1


# With view="rows", x has a row for each token. Rows may be padded, alike in tensors of one shape.
@kernels.torch("layer_norm", view="rows", when=fits)
def forward(
    x: Tensor, gamma: Tensor, beta: Tensor, y: Tensor, mean: Tensor, invstd: Tensor, *, eps: float
) -> None:
    rows, columns = x.shape
    block = triton.next_power_of_2(columns)
    normalise[(rows,)](x, gamma, beta, y, mean, invstd, x.stride(0), columns, eps, block)


@kernels.torch("layer_norm_backward", view="rows", when=fits)
def backward(
    dy: Tensor,
    x: Tensor,
    mean: Tensor,
    invstd: Tensor,
    gamma: Tensor,
    dx: Tensor,
    dgamma: Tensor,
    dbeta: Tensor,
) -> None:
    rows, columns = x.shape
    block = triton.next_power_of_2(columns)
    each = triton.cdiv(rows, MOST_PARTS)
    count = triton.cdiv(rows, each)
    parts = torch.empty(count, 2, block, dtype=torch.float32, device=x.device)
    differentiate[(count,)](
        dy, x, mean, invstd, gamma, dx, parts, x.stride(0), rows, columns, each, block
    )
    sum_parts[(triton.cdiv(columns, 16),)](
        parts, dgamma, dbeta, count, columns, triton.next_power_of_2(count), block
    )
