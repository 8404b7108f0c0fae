"""The decorators, and what a kernel's `when` gets to see."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args

Function = TypeVar("Function", bound=Callable[..., Any])
Precision = Literal["fp32", "fp16", "bf16"]
View = Literal["nchw", "nhwc", "rows"]
Attribute = float | tuple[float, ...]


@dataclass(frozen=True)
class Operand:
    """A tensor without its data, in the kernel's view. Strides are in elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str  # fp32, fp16, bf16, int32 or uint8.


@dataclass(frozen=True)
class Node:
    """What one call of a kernel would replace: an op of one layer, or a fused run of ops."""

    layer: str
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand | None, ...]  # None for a result that only the run itself reads.
    attributes: Mapping[str, Attribute]


@dataclass(frozen=True)
class Kernel:
    function: Callable[..., Any]
    arrays: Literal["numpy", "torch"]
    ops: tuple[str, ...]
    view: View
    dtypes: Collection[str]
    when: Callable[[Node], bool] | None
    capture: bool

    def __post_init__(self) -> None:
        for given, known in (([self.view], get_args(View)), (self.dtypes, get_args(Precision))):
            for word in given:
                if word not in known:
                    raise ValueError(f"{word!r} is none of {', '.join(known)}")

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)


DECLARED: list[Kernel] = []


def declare(
    ops: tuple[str, ...], dtypes: Precision | Collection[Precision], **rest: Any
) -> Callable[[Function], Function]:
    if not ops or not all(isinstance(op, str) for op in ops):
        raise TypeError(f'name the op that the kernel replaces: @kernels.{rest["arrays"]}("relu")')

    def decorate(function: Function) -> Function:
        names = [dtypes] if isinstance(dtypes, str) else dtypes
        DECLARED.append(Kernel(function, ops=ops, dtypes=names, **rest))
        return function

    return decorate


def numpy(
    *ops: str,
    view: View = "nchw",
    dtypes: Precision | Collection[Precision] = ("fp32", "fp16", "bf16"),
    when: Callable[[Node], bool] | None = None,
) -> Callable[[Function], Function]:
    """Declares a kernel on NumPy arrays, for the CPU.

    ops: one op, or several that follow each other, which the kernel then fuses.
    view: the arrays' axes. "rows" gives a matrix of N * H * W rows and C columns.
    dtypes: it declines a node whose first floating-point operand has another type.
    when: it declines a node for which this returns false.
    """
    return declare(ops, dtypes, arrays="numpy", view=view, when=when, capture=False)


def torch(
    *ops: str,
    view: View = "nchw",
    dtypes: Precision | Collection[Precision] = ("fp32", "fp16", "bf16"),
    when: Callable[[Node], bool] | None = None,
    capture: bool = True,
) -> Callable[[Function], Function]:
    """Declares a kernel on torch tensors, such as one that launches Triton, for a GPU or the CPU.

    The arguments are those of `numpy`, and:
    capture: false for a kernel that a CUDA graph cannot hold. No part of the step is then replayed.
    """
    return declare(ops, dtypes, arrays="torch", view=view, when=when, capture=capture)
