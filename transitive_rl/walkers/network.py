"""A walker's network. The same code runs it in NumPy, to act, and in JAX, to learn."""

from typing import Any, NamedTuple

INPUT_LIMIT = 5.0  # In standard deviations.


class Network(NamedTuple):
    mean: Any  # Of each input.
    spread: Any
    layers: list[tuple[Any, Any]]  # Kernel and bias.

    def __call__(self, inputs: Any) -> Any:
        """[…, inputs] → […, outputs]."""
        xp = inputs.__array_namespace__()
        hidden = xp.minimum(xp.maximum((inputs - self.mean) / self.spread, -INPUT_LIMIT), INPUT_LIMIT)
        for kernel, bias in self.layers[:-1]:
            half = (hidden @ kernel + bias) * 0.5
            hidden = half + half * xp.tanh(half)  # SiLU.
        kernel, bias = self.layers[-1]
        return hidden @ kernel + bias

    def narrowed(self, inputs: int) -> "Network":
        """The network on its first inputs alone. The others are held at their means."""
        (kernel, bias), *rest = self.layers
        return Network(self.mean[:inputs], self.spread[:inputs], [(kernel[:inputs], bias), *rest])
