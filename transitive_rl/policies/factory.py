"""From the `policy` settings to a policy."""

from transitive_rl.config import PolicyConfig
from transitive_rl.envs.spaces import Spaces
from transitive_rl.networks.factory import Networks
from transitive_rl.policies.awr import AWR
from transitive_rl.policies.ddpgbc import DDPGBC
from transitive_rl.policies.distributions import Categorical, Distribution, Gaussian
from transitive_rl.policies.protocol import Policy
from transitive_rl.policies.rejection import CategoricalRejection, FlowRejection

# The kind that reads each setting, and what the setting is for if it needs a critic.
OWN_SETTINGS = {
    "alpha": ("ddpgbc", "weigh against"),
    "beta": ("awr", "weigh the actions by"),
    "samples": ("rejection", "choose among samples"),
    "flow_steps": ("rejection", None),
}


def build_policy(config: PolicyConfig, networks: Networks, spaces: Spaces, compares: bool = True) -> Policy:
    """Without `compares`, its goals are not the environment's, so it gets no goal gaps."""
    is_flow = config.kind == "rejection" and not spaces.discrete
    kinds: dict[str, type[DDPGBC | AWR | FlowRejection | CategoricalRejection]] = {
        "ddpgbc": DDPGBC,
        "awr": AWR,
        "rejection": FlowRejection if is_flow else CategoricalRejection,
    }
    network = networks.policy(config.chunk * spaces.action_size, compares and config.sees_goal, not is_flow)
    distribution: Distribution = Categorical() if spaces.discrete else Gaussian()
    return kinds[config.kind](config, network, distribution)


def unused_policy_settings(config: PolicyConfig, has_critic: bool, discrete: bool) -> dict[str, str]:
    unused = {}
    for name, (kind, purpose) in OWN_SETTINGS.items():
        if kind != config.kind:
            unused[f"policy.{name}"] = f"only policy.kind={kind} reads it"
        elif purpose and not has_critic:
            unused[f"policy.{name}"] = f"cloning has no critic to {purpose}"
    if config.kind == "awr" and not has_critic:
        unused["policy.kind"] = "cloning has no critic to weigh the actions by"
    if discrete:
        unused.setdefault("policy.flow_steps", "discrete actions need no flow")
    if not config.subgoal_steps:
        unused["policy.stall_noise"] = "it needs policy.subgoal_steps"
    if not config.sees_goal:
        unused["policy.goals"] = "with policy.sees_goal=false the policy learns without goals"
    if config.subgoal_steps:
        unused["policy.goals"] = "with policy.subgoal_steps the policy learns to head for rows about that far ahead"
    return unused
