"""Opening and evaluating a run that is on disk."""

from pathlib import Path
from typing import NamedTuple

from transitive_rl.agents.algorithm import Algorithm, build_agent
from transitive_rl.config import Config, EvalConfig, user_path
from transitive_rl.console import progress_bar
from transitive_rl.datasets.sources import obtain
from transitive_rl.errors import UserError
from transitive_rl.evaluation.evaluator import Evaluation
from transitive_rl.evaluation.planner import GraphPlanner
from transitive_rl.evaluation.policy import AgentEvaluator
from transitive_rl.training.checkpoints import Checkpoints
from transitive_rl.training.learner import Learner, State
from transitive_rl.training.run_directory import RunDirectory


class StoredAgent(NamedTuple):
    config: Config
    agent: Algorithm
    state: State
    step: int
    run: RunDirectory

    def evaluate(self, settings: EvalConfig, data_path: str | None = None) -> Evaluation:
        """Only the planner needs the dataset. `data_path` says where it is, if it has moved."""
        planner = None
        self.agent.check_planner(settings.planner)
        if settings.planner == "graph":
            source = self.config.data.model_copy(update={"path": data_path or self.config.data.path})
            data = obtain(source, self.config.env.task, self.run.read_summary()["dataset"])
            self.run.check_data(data.identity)
            planner = GraphPlanner(self.agent, data.shards[0].load())
        with AgentEvaluator(self.agent, self.config.env, settings) as evaluator, progress_bar() as progress:
            return evaluator.evaluate_agent(self.state.params, self.state.scale, planner, progress)


def load_agent(path: Path | str, step: int | None = None) -> StoredAgent:
    """The agent at a checkpoint, by default the latest. Needs neither the dataset nor the device that it trained on."""
    run = RunDirectory(user_path(str(path)))
    precision = run.read_summary()["precision"]
    if not run.checkpoints.exists():
        raise UserError(f"{run.path} has no checkpoint yet; train it first")
    config = run.read_config().with_precision(precision)
    agent = build_agent(config)
    with Checkpoints(run.checkpoints) as checkpoints:
        steps = checkpoints.steps
        if not steps:
            raise UserError(f"{run.path} has no checkpoint yet; train it first")
        if step is not None and step not in steps:
            raise UserError(f"{run.path} has no checkpoint at step {step}; choose from {steps}")
        step = step or steps[-1]
        return StoredAgent(config, agent, checkpoints.restore(step, Learner(agent, config).state_shapes()), step, run)
