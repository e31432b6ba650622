"""Which planner a run has."""

from collections.abc import Callable
from functools import partial

from transitive_rl.config import Config
from transitive_rl.datasets.shards import Trajectories
from transitive_rl.envs.spaces import Spaces
from transitive_rl.policies.board_planner import BoardPlanner, Moves
from transitive_rl.policies.place_planner import PlacePlanner
from transitive_rl.policies.planner import Distances, Planner, Steering, choose_nodes

MakePlanner = Callable[[Distances], Steering]


def prepare_planner(config: Config, spaces: Spaces, trajectories: Trajectories) -> MakePlanner:
    """This does the work that needs only the data, once for all critics."""
    columns, chunk, nodes = spaces.goal_columns, config.policy.chunk, config.eval.planner_nodes
    if config.plans_over == "boards":
        return partial(BoardPlanner, Moves(trajectories, columns), chunk)
    if config.plans_over == "places":
        assert config.policy.subgoal_steps
        planner = PlacePlanner(trajectories, columns, config.policy.subgoal_steps, nodes)
        return lambda distances: planner
    return partial(Planner, choose_nodes(trajectories, columns, chunk, nodes))
