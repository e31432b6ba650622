"""Opening and evaluating a run that is on disk."""

from pathlib import Path
from typing import NamedTuple

from transitive_rl.agents.algorithm import Algorithm, build_agent
from transitive_rl.config import Config, EvalConfig, user_path
from transitive_rl.console import progress_bar, warn
from transitive_rl.datasets.sources import obtain
from transitive_rl.errors import Damaged, UserError
from transitive_rl.evaluation.evaluator import Evaluation
from transitive_rl.evaluation.planner import GraphPlanner
from transitive_rl.evaluation.policy import AgentEvaluator
from transitive_rl.training.checkpoints import Checkpoints
from transitive_rl.training.learner import Learner, State
from transitive_rl.training.resuming import changed_modules, check_data
from transitive_rl.training.run_directory import RunDirectory


class StoredAgent(NamedTuple):
    config: Config
    agent: Algorithm
    state: State
    step: int
    run: RunDirectory

    def episode_seed(self, settings: EvalConfig) -> int:
        return self.config.model_copy(update={"eval": settings}).episode_seed

    def evaluate(self, settings: EvalConfig, data_path: str | None = None) -> Evaluation:
        """Only the planner needs the dataset. `data_path` says where it is, if it has moved."""
        planner = None
        self.agent.check_planner(settings.planner)
        if settings.planner == "graph":
            source = self.config.data.model_copy(update={"path": data_path or self.config.data.path})
            data = obtain(source, self.config.env.task, self.run.read_summary()["dataset"])
            check_data(self.run, data.identity)
            planner = GraphPlanner(self.agent, data.shards[0].load())
        seed = self.episode_seed(settings)
        with AgentEvaluator(self.agent, self.config.env, settings, seed) as evaluator, progress_bar() as progress:
            return evaluator.evaluate_agent(self.state.params, self.state.scale, planner, progress)


def load_agent(path: Path | str, step: int | None = None) -> StoredAgent:
    """The agent at a checkpoint, by default the latest. Needs neither the dataset nor the device that it trained on."""
    run = RunDirectory(user_path(str(path)))
    summary = run.read_summary()
    config = run.read_config().with_precision(summary["precision"])
    agent = build_agent(config)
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
