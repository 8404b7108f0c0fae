"""A node of the host's forward graph. docs/ops.md defines each op."""

import math
from typing import Any

LARGEST = 3e38  # The host's stand-in for infinity, which half types cannot hold.


class Node:
    """Reading an attribute removes it from `unread`, so that an unknown one is left over."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.layer: str = fields["layer"]
        self.op: str = fields["op"]
        self.inputs: list[int] = fields["inputs"]
        self.output: int = fields["output"]
        self.attributes: dict[str, list[float]] = fields["attributes"]
        self.unread = set(self.attributes)

    def _read(self, name: str, fallback: list[float]) -> list[float]:
        self.unread.discard(name)
        return self.attributes.get(name, fallback)

    def number(self, name: str, fallback: float = 0) -> float:
        value = float(self._read(name, [fallback])[0])
        return math.copysign(math.inf, value) if abs(value) >= LARGEST else value

    def size(self, name: str, fallback: int = 0) -> int:
        return int(self.number(name, fallback))

    def sizes(self, name: str, fallback: tuple[int, ...] = ()) -> tuple[int, ...]:
        return tuple(map(int, self._read(name, list(fallback))))

    def refusal(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"cannot run {self.layer} ({self.op}): {what} is not supported")
