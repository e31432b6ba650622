"""Plain Flax modules. This file imports no JAX."""

# What `network.body` and `network.critic` may name, beside a user's `module:Class`.
BODIES = {"mlp": "transitive_rl.networks.mlp:MLP", "residual": "transitive_rl.networks.residual:Residual"}
CRITICS = {"quasimetric": "transitive_rl.networks.quasimetric:Quasimetric"}
PLAIN = "plain"  # The critic that is one body on a state, a goal and an action.
