"""Starting from another run's parameters."""

import jax
import numpy as np

from transitive_rl.agents.algorithm import Algorithm
from transitive_rl.config import TrainConfig
from transitive_rl.errors import UserError
from transitive_rl.training.learner import Learner, State
from transitive_rl.training.stored import StoredAgent


def reused_state(learner: Learner, config: TrainConfig, source: StoredAgent) -> State:
    """The source's networks and input scale, with a new optimiser. Whatever is not taken starts as usual."""
    agent, theirs, where = learner.agent, source.state, f"train.init_from: {source.run.path}"
    if source.agent.spaces != agent.spaces:
        raise UserError(f"{where} has other observations, goals or actions; name a run of a like environment")
    ours = learner.state_shapes().params
    names = [name for name in ours if config.init_parts == "all" or name not in agent.policy_names]
    for name in names:
        if name not in theirs.params or _shapes(theirs.params[name]) != _shapes(ours[name]):
            remedy = "add train.init_parts=critic" if name in agent.policy_names else "use that run's agent and sizes"
            raise UserError(f"{where} has no `{name}` of the shape that this run needs; {remedy}")
    _check_meaning(agent, source.agent, where)
    slow = {name: value for name, value in theirs.target_params.items() if name in names}
    return learner.init(theirs.scale, {name: theirs.params[name] for name in names}, slow)


def _shapes(tree: object) -> object:
    return jax.tree.map(np.shape, tree)


def _check_meaning(ours: Algorithm, theirs: Algorithm, where: str) -> None:
    """IQL and `nstep` have networks of one shape, but one outputs returns and the other logits."""
    if ours.has_values and type(ours).distances is not type(theirs).distances:
        raise UserError(f"{where} is from agent={theirs.config.name}, whose values have another form; use that agent")
