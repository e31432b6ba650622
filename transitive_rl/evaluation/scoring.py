"""Scoring an agent's parameters, with a progress bar."""

from collections.abc import Callable
from dataclasses import replace

from rich.progress import Progress

from transitive_rl.agents.actor import Actor, Player
from transitive_rl.evaluation.evaluator import Evaluation, Evaluator
from transitive_rl.policies.planner import Nodes, Planner


def evaluate_actor(
    evaluator: Evaluator,
    actor: Actor,
    seed: int,
    nodes: Nodes | None,
    progress: Progress,
    raise_if_signalled: Callable[[], None] = lambda: None,
) -> Evaluation:
    """Given `nodes`, the planner steers the policy through them."""
    bar = progress.add_task("Evaluating with the planner" if nodes else "Evaluating", total=len(evaluator.episodes))

    def on_step(finished: int) -> None:
        raise_if_signalled()
        progress.update(bar, completed=finished)

    player = Player(actor, evaluator.slots, seed, Planner(nodes, actor.distances) if nodes else None)
    evaluation = evaluator.evaluate(player, seed, on_step)
    progress.remove_task(bar)
    return replace(evaluation, planned=nodes is not None)
