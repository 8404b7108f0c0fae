"""The host's memory as NumPy arrays and torch tensors, without copies."""

import ctypes
import functools
from types import SimpleNamespace
from typing import Any

from .declaration import Operand

# DLPack's type code and bits, and NumPy's name.
TYPES = {
    "fp32": (2, 32, "f4"),
    "fp16": (2, 16, "f2"),
    "bf16": (4, 16, "u2"),
    "int32": (0, 32, "i4"),
    "uint8": (1, 8, "u1"),
}
DL_CPU, DL_CUDA = 1, 2
CAPSULE_NAME = b"dltensor"  # A capsule borrows its name.


class DLManagedTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
    )


@functools.cache  # Also keeps it alive: torch reads it when the tensor's last view goes.
def managed_tensor(address: int, operand: Operand, gpu: int | None) -> DLManagedTensor:
    rank = len(operand.shape)
    sizes = ctypes.c_int64 * rank
    device = (DL_CPU, 0) if gpu is None else (DL_CUDA, gpu)
    code, bits, _ = TYPES[operand.dtype]
    return DLManagedTensor(
        address, *device, rank, code, bits, 1, sizes(*operand.shape), sizes(*operand.strides)
    )


def torch_tensor(address: int, operand: Operand, gpu: int | None) -> Any:
    import torch

    new_capsule = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
    )(("PyCapsule_New", ctypes.pythonapi))
    managed = managed_tensor(address, operand, gpu)
    return torch.from_dlpack(new_capsule(ctypes.addressof(managed), CAPSULE_NAME, None))


def numpy_array(address: int, operand: Operand, writable: bool) -> Any:
    """By the array interface: NumPy's from_dlpack has no bf16, and in NumPy 1 is read-only."""
    import numpy

    _, bits, name = TYPES[operand.dtype]
    interface = {
        "version": 3,
        "data": (address, not writable),
        "typestr": numpy.dtype(name).str,
        "shape": operand.shape,
        "strides": tuple(stride * bits // 8 for stride in operand.strides),
    }
    array = numpy.asarray(SimpleNamespace(__array_interface__=interface))
    if operand.dtype != "bf16":
        return array
    import ml_dtypes

    return array.view(ml_dtypes.bfloat16)
