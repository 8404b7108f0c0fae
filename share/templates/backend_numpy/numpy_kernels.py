"""Replaces layer norm, forward and backward. The scenario's `rest` runs all the other ops.

A kernel takes the op's inputs, then its outputs, then its attributes, as docs/ops.md lists them.
The arrays are the host's own memory, so write into an output: `y[...] = `, never `y = `.
"""

import numpy as np
from bench_host import kernels
from numpy import ndarray


# With view="rows", x has a row for each token, gamma is one row, and mean is one column.
@kernels.numpy("layer_norm", view="rows", dtypes="fp32")
def forward(
    x: ndarray,
    gamma: ndarray,
    beta: ndarray,
    y: ndarray,
    mean: ndarray,
    invstd: ndarray,
    *,
    eps: float,
) -> None:
    mean[...] = x.mean(axis=1, keepdims=True)
    invstd[...] = 1 / np.sqrt(x.var(axis=1, keepdims=True) + eps)
    y[...] = (x - mean) * invstd * gamma + beta


@kernels.numpy("layer_norm_backward", view="rows", dtypes="fp32")
def backward(
    dy: ndarray,
    x: ndarray,
    mean: ndarray,
    invstd: ndarray,
    gamma: ndarray,
    dx: ndarray,
    dgamma: ndarray,
    dbeta: ndarray,
) -> None:
    normal = (x - mean) * invstd
    dnormal = dy * gamma
    along = (dnormal * normal).mean(axis=1, keepdims=True)
    dx[...] = (dnormal - dnormal.mean(axis=1, keepdims=True) - normal * along) * invstd
    dgamma[...] = (dy * normal).sum(axis=0)
    dbeta[...] = dy.sum(axis=0)
