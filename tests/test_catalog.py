"""Every goal-conditioned dataset of OGBench, by name."""

from collections import defaultdict

import gymnasium
import jax
import numpy as np
import ogbench  # noqa: F401  (registers the environments)
import pytest

from transitive_rl.agents.algorithm import build_agent
from transitive_rl.cli.compose import compose_config, load_config
from transitive_rl.datasets.sources import obtain
from transitive_rl.datasets.window import to_device
from transitive_rl.envs.ogbench.catalog import TASKS
from transitive_rl.errors import UserError
from transitive_rl.training.learner import Learner

BY_SHAPE = defaultdict(list)
for each in TASKS.values():
    BY_SHAPE[each.state_size, each.action_size].append(each)


def test_it_has_every_environment_that_ogbench_has_data_for():
    makers = ("ogbench.locomaze", "ogbench.manipspace", "ogbench.powderworld")
    registered = {name[:-3] for name, spec in gymnasium.registry.items() if str(spec.entry_point).startswith(makers)}
    without_data = {name for name in registered if "singletask" in name or "humanoidmaze-teleport" in name}
    assert {task.environment for task in TASKS.values()} == registered - without_data


@pytest.mark.parametrize("tasks", BY_SHAPE.values(), ids=lambda tasks: tasks[0].environment)
def test_each_has_a_config_and_trains_on_data_of_its_shape(tasks, tmp_path, monkeypatch):
    """Datasets of one shape share a compiled update, which is most of the time that this takes."""
    monkeypatch.setattr("transitive_rl.envs.ogbench.data_checks.check_task", lambda *_: None)
    monkeypatch.setattr("transitive_rl.envs.ogbench.data_checks.find_jumps", lambda *_: [])
    first, learner, path = tasks[0], None, tmp_path / "rows.npz"
    observations = np.ones((9, *first.frame), np.uint8) if first.frame else np.ones((9, first.state_size))
    actions = np.ones(9, int) if first.is_discrete else np.ones((9, first.action_size))
    np.savez(path, observations=observations, actions=actions, terminals=np.zeros(9))
    small = {
        "network.depth": 1,
        "network.width": 8,
        "network.members": 1,
        "train.batch_size": 4,
        "data.path": str(path),
    }
    for task in tasks:
        name = task.dataset if task.frame else task.dataset.replace("-v0", "-oraclerep-v0")
        config = compose_config([f"env.name={name}", "agent=bc"]).changed(small | {"data.recipe_rows": None})
        assert config.env.name == task.dataset
        data = obtain(config)
        if learner is None:
            learner = Learner(build_agent(config), config)
            state = jax.tree.map(lambda leaf: np.full(leaf.shape, 0.01).astype(leaf.dtype), learner.state_shapes())
        assert learner.update(state, to_device(data.load_first()), 0, 1)[1]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cube-double-play-singletask-task2-v0", "one fixed reward.*use cube-double-play-v0"),
        ("visual-scene-play-oraclerep-v0", "its goals are frames"),
    ],
)
def test_other_variants_are_refused_with_the_reason(name, message):
    with pytest.raises(UserError, match=message):
        load_config([f"env.name={name}"])
