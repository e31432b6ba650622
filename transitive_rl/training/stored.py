"""Opening and evaluating a run that is on disk."""

from pathlib import Path
from typing import NamedTuple

from transitive_rl.agents.base import Agent, build_agent
from transitive_rl.config import Config, EvalConfig
from transitive_rl.console import progress_bar
from transitive_rl.errors import UserError
from transitive_rl.evaluation.evaluator import Evaluation, Evaluator
from transitive_rl.evaluation.policy import policy_maker
from transitive_rl.training.checkpoints import Checkpoints
from transitive_rl.training.learner import Learner, State
from transitive_rl.training.run_directory import RunDirectory


class StoredAgent(NamedTuple):
    config: Config
    agent: Agent
    state: State
    step: int

    def evaluate(self, settings: EvalConfig) -> Evaluation:
        policy = policy_maker(self.agent, settings.seed)(self.state.params, self.state.scale)
        with Evaluator(self.config.env, settings) as evaluator, progress_bar() as progress:
            bar = progress.add_task("Evaluating", total=len(evaluator.episodes))
            return evaluator.evaluate(policy, lambda finished: progress.update(bar, completed=finished))


def load_agent(path: Path | str, step: int | None = None) -> StoredAgent:
    """The agent at a checkpoint, by default the latest. Needs neither the dataset nor the device that it trained on."""
    run = RunDirectory(Path(path).expanduser().resolve())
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
        return StoredAgent(config, agent, checkpoints.restore(step, Learner(agent, config).state_shapes()), step)
