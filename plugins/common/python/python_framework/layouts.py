"""How a framework holds the host's tensors.

A layout names a value's dimensions. Convolutions and pools take images, `nchw`. Linear layers,
layer norm and attention take rows, which end in the channels: `nhwc`, `nwc` for a sequence, or
`nc`. An op that can work in any keeps its input's, so a transformer's tokens stay B x T x D from
the embedding to the head.
"""

import math
from abc import ABC, abstractmethod

from node import Node

IMAGE = "nchw"


class Layouts(ABC):
    shapes: list[list[int]]

    @abstractmethod
    def layout(self, tensor: int) -> str:
        """The one in which the tensor was made."""

    def sizes(self, tensor: int, layout: str) -> list[int]:
        """Of one sample."""
        return [self.shapes[tensor][IMAGE.index(axis)] for axis in layout[1:]]

    def rows(self, *tensors: int) -> str:
        """The shortest layout of rows that fits them all."""
        if any(self.shapes[tensor][2] > 1 for tensor in tensors):
            return "nhwc"
        return "nwc" if any(self.shapes[tensor][3] > 1 for tensor in tensors) else "nc"

    def common_layout(self, node: Node) -> str:
        """One for all of the node's tensors: rows, if one of its largest inputs is held so."""
        elements = {tensor: math.prod(self.shapes[tensor][1:]) for tensor in node.inputs}
        largest = [tensor for tensor in elements if elements[tensor] == max(elements.values())]
        if all(self.layout(tensor) == IMAGE for tensor in largest):
            return IMAGE
        return self.rows(node.output, *node.inputs)
