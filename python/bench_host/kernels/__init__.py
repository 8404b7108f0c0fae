"""Declares kernels for `backend: {name: python, file: kernels.py}`. docs/python.md is the manual.

A kernel takes an op's inputs and then its outputs, in the order of docs/ops.md, and the op's
attributes by name. It overwrites the outputs:

    @kernels.numpy("leaky_relu")
    def leaky_relu(x, y, *, negative_slope):
        y[...] = np.where(x > 0, x, negative_slope * x)
"""

from .declaration import Node, Operand, numpy, torch

__all__ = ["Node", "Operand", "numpy", "torch"]
