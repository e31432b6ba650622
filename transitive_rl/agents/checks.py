"""Which settings a run reads, and which ones do not go together."""

from typing import TYPE_CHECKING

import jax.numpy as jnp

from transitive_rl.config import Config
from transitive_rl.envs.spaces import Spaces
from transitive_rl.errors import UserError
from transitive_rl.naming import resolve
from transitive_rl.networks import BODIES, CRITICS, PLAIN
from transitive_rl.networks.factory import Networks, refuse_hidden_state, unread_sizes
from transitive_rl.policies.factory import unused_policy_settings

if TYPE_CHECKING:
    from transitive_rl.agents.algorithm import Algorithm

SHARED_KEYS = ("discount", "expectile", "lam", "loss", "tau", "distill", "goals")


def agent_class(config: Config) -> "type[Algorithm]":
    return resolve("agent.implementation", config.agent.implementation)


def unused_settings(config: Config, spaces: Spaces | None = None) -> dict[str, str]:
    """The keys and sections that would have no effect on this run, each with the reason.

    With the `spaces` of a Gymnasium environment's data, there may be more.
    """
    kind, name, spaces = agent_class(config), f"agent={config.agent.name}", spaces or config.environment.spaces
    unread = set(SHARED_KEYS) - set(vars(kind).get("reads", SHARED_KEYS)) | (set() if kind.tracked else {"tau"})
    ignored = [*(f"agent.{key}" for key in unread), *kind.ignored_settings(spaces)]
    unused = dict.fromkeys(ignored, f"{name} does not read it") | config.unread_settings() | unread_sizes(config)
    unused |= unused_policy_settings(config.policy, kind.has_values, bool(spaces and spaces.discrete))
    for key, mix in {"agent.goals": config.agent.goals, "policy.goals": config.policy.goals}.items():
        if not mix.future:
            unused[f"{key}.geometric"] = f"it shapes future goals, and {key}.future is 0"
        elif mix.geometric and key not in unused:
            unused.pop("agent.discount", None)  # It sets how far ahead those goals are.
    if kind.has_codes:
        unused.pop("network.width", None)
    if spaces and not spaces.has_partial_goals:
        unused.setdefault("agent.distill", "the goals are whole states, so there is nothing to distil")
    if not kind.has_values:
        unused |= dict.fromkeys(("network.critic", "network.members"), f"{name} has no critic")
        for size in ("width", "body"):
            if getattr(config.policy, size) and not config.policy.subgoal_steps:
                unused[f"network.{size}"] = f"{name} has only a policy, whose {size} is policy.{size}"
        if config.eval.planner != "none":
            unused["eval.planner"] = f"{name} has no values to plan with"
    return unused


def refuse_conflicts(kind: "type[Algorithm]", config: Config, spaces: Spaces) -> None:
    name, policy = f"agent={config.agent.name}", config.policy
    for goals in ("current", "random"):
        if getattr(config.agent.goals, goals) and goals not in kind.goal_kinds:
            also = " or drawn at random" if "random" in kind.goal_kinds else ""
            raise UserError(
                f"{name} has a target only for goals later in the same trajectory{also}: "
                f"move the share agent.goals.{goals} to agent.goals.future"
            )
    if kind.policy_kind not in (None, policy.kind):
        raise UserError(f"{name} has no Q for policy.kind={policy.kind} to use; use policy.kind={kind.policy_kind}")
    if not policy.sees_goal and not (kind.has_values and policy.kind == "rejection" and policy.samples > 1):
        raise UserError(
            "with policy.sees_goal=false only a critic's choice among samples leads to the goal: "
            "use policy.kind=rejection with several samples and an agent that has values, or policy.sees_goal=true"
        )
    if spaces.discrete and policy.chunk > 1:
        raise UserError("discrete actions are chosen one at a time; use policy.chunk=1")
    if spaces.discrete and policy.stall_noise:
        raise UserError("noise cannot be added to discrete actions; use policy.stall_noise=0")
    if not kind.has_values and config.eval.planner != "none":
        raise UserError(f"{name} has no values to plan with; use eval.planner=none")
    if not kind.has_values and config.train.reuses_critic:
        raise UserError(f"{name} has no critic to take from another run; drop train.init_parts and train.freeze_critic")
    if policy.subgoal_steps:
        _check_subgoals(kind, config)
    _check_outside_modules(config, spaces)


def _check_subgoals(kind: "type[Algorithm]", config: Config) -> None:
    from transitive_rl.agents.algorithm import Algorithm

    for method in ("init_policies", "sample", "policy_losses", "act"):
        if getattr(kind, method) is not getattr(Algorithm, method):
            raise UserError(f"agent={config.agent.name} has its own `{method}`; remove policy.subgoal_steps")
    for needed, holds in {
        "network.standardize=true": config.network.standardize,
        "env.goals=oracle": config.env.goals == "oracle",
        "policy.sees_goal=true": config.policy.sees_goal,
    }.items():
        if not holds:
            raise UserError(f"policy.subgoal_steps works only with {needed}; add that")


def _check_outside_modules(config: Config, spaces: Spaces) -> None:
    names = {config.network.body, config.network.critic, config.policy.body} - {*BODIES, *CRITICS, PLAIN, None}
    if names:
        networks, inputs = Networks(config, spaces), spaces.blank_rows(2, config.policy.chunk)
        for module in (networks.critic(), networks.policy(inputs[2].shape[1])):
            refuse_hidden_state(module, *map(jnp.asarray, inputs))
