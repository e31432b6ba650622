"""A network with skip connections, for depths at which a plain MLP stops learning."""

from flax import linen as nn
from jax import Array

from transitive_rl.networks.mlp import MLP


class Residual(MLP):
    """One layer of the MLP, then `depth` blocks that each add two layers' result to their input, and a LayerNorm."""

    def hidden_layers(self, hidden: Array) -> Array:
        hidden = self.layer(hidden, 0)
        for block in range(self.depth):
            hidden += self.layer(self.layer(hidden, 2 * block + 1), 2 * block + 2)
        return nn.LayerNorm(name="last_norm")(hidden)
