"""How far each agent's distances are from the exact ones, on a grid maze. Prints a Markdown table."""

import argparse
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from transitive_rl.agents.algorithm import build_agent
from transitive_rl.cli.compose import load_config
from transitive_rl.cli.jax_setup import start_quickly
from transitive_rl.datasets.shards import index_trajectories
from transitive_rl.datasets.window import to_device
from transitive_rl.envs.ogbench.catalog import find_task
from transitive_rl.envs.ogbench.survey import read_maze
from transitive_rl.tabular import graphs
from transitive_rl.training.learner import Learner, input_scale

AGENTS = {
    "TRL": "agent=trl",
    "TRL+": "agent=trl_plus",
    "TRL+, uniform splits": "agent=trl_plus ablation=uniform_split",
    "TRL+, no stitching": "agent=trl_plus ablation=no_stitching",
    "TRL+, the bound alone": "agent=trl_plus ablation=no_stitching agent.split=uniform",
    "TD-1": "agent=td",
    "TD-25": "agent=td agent.n=25",
    "MC": "agent=mc",
}
LAMS = (0.0, 0.7)
STRAYING = 0.4  # The chance that a recorded step is random, and not towards the walker's goal.


class GridMaze:
    """Four moves on a grid, and generated walks to one random goal after another. A state is its row and column."""

    def __init__(self, walls: np.ndarray, walks: int = 200, rows: int = 1001) -> None:
        edges, random = graphs.grid(walls), np.random.default_rng(0)
        self._cells, self._true = np.argwhere(~walls).astype(np.float32), graphs.shortest_paths(edges)
        neighbours, degrees = graphs.neighbours(edges)
        here, goals = random.integers(len(edges), size=(2, walks))
        path = [here]
        for _ in range(rows):
            goals = np.where(here == goals, random.integers(len(edges), size=walks), goals)
            to_go = self._true[neighbours[here, :4], goals[:, None]] + random.random((walks, 4))  # Ties fall at random.
            best = np.where(np.arange(4) < degrees[here, None], to_go, np.inf).argmin(axis=1)
            here = neighbours[here, np.where(random.random(walks) < STRAYING, random.integers(degrees[here]), best)]
            path.append(here)
        before, after = np.transpose(path[:-1]).ravel(), np.transpose(path[1:]).ravel()
        ends = np.arange(len(before)) % rows == rows - 1
        self._data = to_device(index_trajectories(self._cells[before], self._cells[after] - self._cells[before], ends))
        probed = random.integers(len(before), size=20_000)
        self._probe = before[probed], after[probed], random.integers(len(edges), size=len(probed))

    def distance_error(self, overrides: Sequence[str]) -> float:
        """Train, then take the mean of |log_γ Q(s, a, g) − (1 + d(s′, g))| over recorded steps and random goals."""
        config = load_config(["env=pointmaze-large", "budget=laptop", *overrides])  # The same sizes as a point's.
        agent = build_agent(config)
        learner = Learner(agent, config)
        state = learner.init(input_scale(self._data, standardize=True))
        for step in range(0, config.train.steps, 100):
            state, finite = learner.update(state, self._data, step, min(step + 100, config.train.steps))
            assert finite
        _, after, goals = self._probe
        here, there, goal = (jnp.asarray(self._cells[cells]) for cells in self._probe)
        learned = agent.distances(state.params, state.scale.apply(here), state.scale.apply(goal), there - here)
        return float(np.abs(learned - (1 + self._true[after, goals])).mean())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.grid_maze", description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3])
    parser.add_argument("--steps", type=int, default=10_000)
    arguments = parser.parse_args()
    start_quickly()
    maze = GridMaze(read_maze(find_task("pointmaze-giant-navigate")).refined(3).walls)
    print("| |" + "".join(f" λ = {lam:g} |" for lam in LAMS) + "\n|---|" + "---|" * len(LAMS))
    for name, agent in AGENTS.items():
        cells = []
        for lam in LAMS:
            settings = [*agent.split(), f"agent.lam={lam}", f"train.steps={arguments.steps}", "train.precision=float32"]
            errors = [maze.distance_error([*settings, f"seed={seed}"]) for seed in arguments.seeds]
            cells.append(f"{np.mean(errors):.1f} ± {np.std(errors, ddof=min(1, len(errors) - 1)):.1f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
