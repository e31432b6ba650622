"""A trained agent on disk, for use from Python. Everything here is in the simulator's own units."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from transitive_rl.agents.actor import Actor
from transitive_rl.agents.algorithm import Algorithm, build_agent
from transitive_rl.agents.checks import unused_settings
from transitive_rl.config import Config, EvalConfig
from transitive_rl.console import progress_bar, warn
from transitive_rl.datasets.sources import obtain
from transitive_rl.envs.spaces import Observations, Spaces, as_rows
from transitive_rl.errors import Damaged, UserError
from transitive_rl.evaluation.evaluator import Evaluation, Evaluator
from transitive_rl.evaluation.interactive import InteractivePolicy, distances_in_blocks
from transitive_rl.evaluation.planning import MakePlanner, prepare_planner
from transitive_rl.evaluation.scoring import evaluate_actor
from transitive_rl.identity.code import simulator_code
from transitive_rl.schema import user_path
from transitive_rl.training.checkpoints import Checkpoints
from transitive_rl.training.learner import Learner, State
from transitive_rl.training.reevaluation import check_acting
from transitive_rl.training.resuming import changed_modules, check_data
from transitive_rl.training.run_directory import RunDirectory


@dataclass(frozen=True)
class StoredAgent:
    config: Config
    agent: Algorithm
    state: State
    step: int
    run: RunDirectory

    @cached_property
    def actor(self) -> Actor:
        return Actor(self.agent, self.state.params, self.state.scale)

    def policy(self, seed: int = 0, planner: bool | None = None, data_path: str | None = None) -> InteractivePolicy:
        """By default it plans if the run did. Only that needs the dataset; `data_path` says where it has moved."""
        if planner not in (None, True, False):
            raise UserError(f"planner={planner!r}: give True or False")
        plans = self.config.eval.planner == "graph" if planner is None else planner
        settings = self.config.eval.model_copy(update={"planner": "graph"})
        graph = self._planner(settings, data_path)(self.actor.distances) if plans else None
        return InteractivePolicy(self.actor, seed, graph)

    def distance(self, observations: Observations, goals: Observations, actions: ArrayLike | None = None) -> Any:
        """The steps that the critic expects to each goal, starting with the given action or else the policy's."""
        self._need_values()
        spaces = self.agent.spaces
        inputs = [spaces.states_of(observations), spaces.goals_of(goals)]
        return distances_in_blocks(self.actor, *inputs, *([] if actions is None else [self._encoded(actions)]))

    def value(self, observations: Observations, goals: Observations, actions: ArrayLike | None = None) -> Any:
        """γ^distance."""
        return self.config.agent.discount ** self.distance(observations, goals, actions)

    def episode_seed(self, settings: EvalConfig) -> int:
        return self.config.model_copy(update={"eval": settings}).episode_seed

    def evaluate(self, settings: EvalConfig | None = None, data_path: str | None = None) -> Evaluation:
        """By default, as in training."""
        settings, environment = settings or self.config.eval, self.config.environment
        if not environment.has_simulator:
            raise UserError(
                f"{self.run.path} was trained without a simulator; play `load_agent(run).policy()` in yours"
            )
        if not settings.episodes:
            raise UserError("eval.episodes=0 leaves nothing to evaluate; give 1 or more")
        if self.run.read_summary().get("simulator_code") != simulator_code(self.config):
            warn(f"{environment.name} changed since this run was trained, so its scores may differ now")
        planner = self._planner(settings, data_path) if settings.planner == "graph" else None
        evaluator = Evaluator(environment, self.agent.spaces, settings)
        with evaluator, progress_bar() as progress:
            return evaluate_actor(evaluator, self.actor, self.episode_seed(settings), planner, progress)

    def _planner(self, settings: EvalConfig, data_path: str | None) -> MakePlanner:
        self._need_values(" to plan with; use eval.planner=none")
        moved = {"data.path": os.fspath(data_path), "data.minari": None} if data_path else {}
        data = obtain(self.config.changed(moved), self.run.read_summary())
        check_data(self.run, data.files.identity)
        config = self.config.model_copy(update={"eval": settings})
        return prepare_planner(config, self.agent.spaces, data.load_first())

    def _need_values(self, remedy: str = "; train an agent that has a critic") -> None:
        if not self.agent.has_values:
            raise UserError(f"agent={self.config.agent.name} has no values{remedy}")

    def _encoded(self, actions: ArrayLike) -> np.ndarray:
        spaces, chunk = self.agent.spaces, self.agent.chunk
        if spaces.discrete:
            encoded = spaces.encode_actions(as_rows(np.asarray(actions)[..., None], "an action", 1))
            if not encoded.any(axis=-1).all():
                raise UserError(f"the actions are {spaces.describe_actions()}; give one of them")
            return encoded
        rows = as_rows(actions, "an action" if chunk == 1 else "a chunk of actions", chunk * spaces.action_size)
        return spaces.encode_actions(rows.reshape(-1, spaces.action_size)).reshape(rows.shape)


def load_agent(
    path: str | os.PathLike[str], step: int | None = None, acting: Mapping[str, Any] | None = None
) -> StoredAgent:
    """The agent at a checkpoint, by default the latest. Needs neither the dataset nor the device that it trained on.

    `acting` changes settings that training does not depend on, such as `{"policy.samples": 8}`.
    """
    run = RunDirectory(user_path(os.fspath(path)))
    summary = run.read_summary()
    config = run.read_config().with_precision(summary["precision"])
    spaces = Spaces.from_record(summary["spaces"]) if "spaces" in summary else None
    config = _with_acting(config, spaces, acting or {})
    agent = build_agent(config, spaces)
    checkpoints = Checkpoints(run.checkpoints, Learner(agent, config).state_shapes())
    steps, remedy = checkpoints.steps, "ask for it with step={}"
    if step is None and summary["status"] == "finished" and summary["step"] not in steps:
        offer = checkpoints.offer_before(summary["step"], remedy)
        raise Damaged(f"{run.path} has lost its last checkpoint, of step {summary['step']}; {offer}")
    if not steps:
        raise UserError(f"{run.path} has no checkpoint yet; train it first")
    if step is not None and step not in steps:
        raise UserError(f"{run.path} has no checkpoint at step {step}; choose from {steps}")
    if changed := changed_modules(summary, config):
        warn(f"{', '.join(changed)} changed since this run was trained, so it may act differently now")
    step = step or steps[-1]
    return StoredAgent(config, agent, checkpoints.restore(step, remedy), step, run)


def _with_acting(config: Config, spaces: Spaces | None, acting: Mapping[str, Any]) -> Config:
    check_acting(acting)
    unused = unused_settings(config, spaces)
    for key in acting:
        if key in unused:
            raise UserError(f"{key}: {unused[key]}; remove it")
    return config.changed(acting)
