import subprocess
import sys
from importlib import resources

import jax
import numpy as np
import pytest
from support import POINTMAZE, PUZZLE, SMALL, TINY, dataset_of, finish, start

from transitive_rl.agents.algorithm import build_agent
from transitive_rl.cli.compose import load_config
from transitive_rl.cli.train import main
from transitive_rl.configs.recipes import table
from transitive_rl.training.learner import Learner, unit_scale
from transitive_rl.training.member import recipe_notes


def shipped(group):
    return sorted(file.name[:-5] for file in resources.files("transitive_rl.configs").joinpath(group).iterdir())


# Layers, γ, geometric value goals, share of random policy goals, α (None: rejection sampling), λ.
PAPER = {
    "humanoidmaze-giant": ((4, 1024), 0.999, False, 0, 0.1, 0),
    "puzzle-4x5": ((4, 1024), 0.999, False, 0.5, None, 0),
    "puzzle-4x6": ((4, 1024), 0.999, False, 0.5, None, 0),
    "humanoidmaze-medium": ((3, 512), 0.995, True, 0, 0.1, 0),
    "humanoidmaze-large": ((3, 512), 0.995, True, 0, 0.1, 0.1),
    "puzzle-3x3": ((3, 512), 0.99, True, 0, 2, 0.5),
    "puzzle-4x4": ((3, 512), 0.99, True, 0, 2, 2),
    "pointmaze-medium": ((3, 512), 0.99, True, 0, 10, 0.7),
    "pointmaze-large": ((3, 512), 0.99, True, 0, 10, 0.7),
    "antmaze-large": ((3, 512), 0.99, True, 0, 0.7, 0),
    "antsoccer-arena": ((3, 512), 0.99, True, 0, 0.3, 0.5),
    "cube-single": ((3, 512), 0.99, True, 0, 1, 0.7),
    "cube-double": ((3, 512), 0.99, True, 0, 10, 1),
    "scene": ((3, 512), 0.99, True, 0, 1, 1),
}


@pytest.mark.parametrize("env", PAPER)
def test_recipes_are_the_papers(env):
    config = load_config([f"env={env}"])
    agent, policy, train = config.agent, config.policy, config.train
    alpha = policy.alpha if policy.kind == "ddpgbc" else None
    layers = (config.network.depth, config.network.width)
    assert (layers, agent.discount, agent.goals.geometric, policy.goals.random, alpha, agent.lam) == PAPER[env]
    assert policy.goals.geometric == (alpha is None)
    assert (train.steps, train.batch_size, train.learning_rate, agent.tau, agent.expectile) == (
        1e6,
        1024,
        3e-4,
        0.005,
        0.7,
    )
    assert (config.environment.short_name, config.env.goals, config.network.standardize) == (env, "oracle", False)
    assert recipe_notes(config, {}) == [f"Recipe: env={env} budget=paper"]


def learner_and_data(*overrides):
    config = load_config([*overrides, *SMALL, "network.depth=1"])
    spaces = config.environment.spaces
    states = np.random.default_rng(0).normal(size=(40, spaces.state_size))
    dataset = dataset_of([40], states, spaces.action_size)
    return Learner(build_agent(config), config), dataset._replace(states=dataset.states.astype(spaces.state_type))


@pytest.mark.parametrize(
    "overrides",
    [[f"env={env}", f"budget={shipped('budget')[n % 3]}"] for n, env in enumerate(sorted(set(table("env")) - {"gym"}))]
    + [[f"agent={agent}", "env=puzzle-4x5", "env.goals=state", "train.precision=float32"] for agent in shipped("agent")]
    + [["env=cube-single", "agent.distill=false"], ["env.name=antmaze-giant-stitch-v0"]],
    ids=" ".join,
)
def test_every_config_builds_an_update(overrides):
    """Traced and not compiled, which would take minutes."""
    learner, dataset = learner_and_data(*overrides)
    before = learner.state_shapes()
    after, _ = jax.eval_shape(learner._constant.update, before, dataset, 0, 1)
    assert jax.tree.map(np.shape, after) == jax.tree.map(np.shape, before)


@pytest.mark.parametrize("agent", shipped("agent"))
def test_a_step_moves_every_network(agent):
    learner, dataset = learner_and_data(f"agent={agent}", "env=puzzle-4x5", "train.precision=mixed")
    state = learner.init(unit_scale(learner.agent.spaces.state_size))
    before = jax.tree.map(np.array, state.params)
    state, finite = learner.update(state, dataset, 0, 1)
    assert finite
    for name in before:
        assert any(jax.tree.leaves(jax.tree.map(lambda a, b: (a != b).any(), before[name], state.params[name]))), name


def test_a_dataset_by_name_takes_the_nearest_recipe_and_not_the_quickstart():
    overrides = ["env.name=antmaze-giant-stitch-v0", "env.goals=state"]
    config = load_config(overrides)
    assert (config.policy.alpha, config.agent.discount, config.policy.goals.random) == (0.7, 0.995, 0.5)
    assert (config.train.steps, config.data.source) == (1_000_000, "standard")
    assert recipe_notes(config, {}) == [
        "Recipe: env=antmaze-large budget=paper",
        "Changed: env.goals=state (from oracle)",
    ]
    assert load_config(["env.name=humanoidmaze-giant-stitch-v0"]).agent.discount == 0.999


@pytest.mark.parametrize(
    ("overrides", "source"),
    [
        *((f"env={env}", "100m") for env in ("humanoidmaze-giant", "puzzle-4x5", "puzzle-4x6")),
        ("env=puzzle-4x6 agent=nstep", "100m"),
        ("env=puzzle-4x5 agent=nstep", "standard"),
        ("env=humanoidmaze-giant agent=nstep", "standard"),
        ("env=humanoidmaze-giant budget=desktop", "standard"),
        ("env=puzzle-4x5 budget=laptop", "standard"),
        ("env.name=humanoidmaze-giant-stitch-v0", "standard"),
    ],
)
def test_a_recipe_defaults_to_the_data_that_it_was_published_with(overrides, source):
    assert load_config(overrides.split()).data.source == source


@pytest.mark.parametrize(
    ("name", "alphas", "random_goals"),
    [("puzzle-4x5-noisy-oraclerep-v0", [0.03, 0.1, 0.03], 0.5), ("antmaze-large-explore-v0", [0.01, 0.003, 0.001], 1)],
)
def test_baselines_have_ogbenchs_settings_on_noisy_and_exploring_data(name, alphas, random_goals):
    policies = [load_config([f"env.name={name}", f"agent={agent}"]).policy for agent in ("iql", "crl", "qrl")]
    assert [(policy.alpha, policy.goals.random) for policy in policies] == [(alpha, random_goals) for alpha in alphas]


def test_later_wins_and_departures_are_listed():
    overrides = ["env=puzzle-4x5", "budget=laptop", "agent=mc", "network.depth=5"]
    config = load_config(overrides)
    assert (config.agent.discount, config.agent.expectile, config.train.batch_size, config.network.depth) == (
        0.999,
        0.5,
        256,
        5,
    )
    assert recipe_notes(config, {})[1] == "Changed: network.depth=5 (from 3)"
    assert load_config().train.batch_size == 256 and load_config(["budget=paper"]).train.batch_size == 1024


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("agent.expectle=0.8", "did you mean agent.expectile"),
        ("+train.step=5", "train.step=5: unknown key"),
        ("+agent.n=5", "agent.n=5: unknown key"),
        ("agent.n=5", "use agent=td"),
        ("agent=td agent.n=0", "agent.n=0: must be greater than 0"),
        ("agent=td agent.n=2.5", "agent.n=2.5"),
        ("agent.expectile=1", "agent.expectile=1: must be less than 1"),
        ("agent.expectile=0", "agent.expectile=0: must be greater than 0"),
        ("train.learning_rate=nan", "finite"),
        ("policy.goals.random=0.3", "must sum to 1, not 1.3"),
        ("agent.goals.future=0.5 agent.goals.random=0.5", "only for goals later in the same trajectory"),
        ("agent=trl_plus agent.goals.random=0 agent.goals.current=0.3", "move the share agent.goals.current"),
        ("policy.sees_goal=false", "policy.kind=rejection"),
        ("agent=bc eval.planner=graph", "no values to plan with"),
        ("agent=qrl network.width=20", "multiple"),
        ("agent=iql env.name=puzle-3x3-play-v0", "did you mean"),
        ("agent=iql agent.lam=0.5", "agent.lam=0.5: agent=iql does not read it"),
        ("policy.kind=rejection policy.alpha=3", "only policy.kind=ddpgbc reads it"),
        ("agent=bc agent.goals={geometric:false}", "agent=bc does not read it"),
        ("agent=bc policy.kind=awr", "no critic to weigh the actions by"),
        ("policy.beta=1", "only policy.kind=awr reads it"),
        ("agent=hiql policy.kind=ddpgbc", "use policy.kind=awr"),
        ("agent=qrl network=quasimetric", "no network that it would change"),
        ("agent=bc network.members=3", "has no critic"),
        ("network.body=resnet", "name mlp or residual or an importable module:Class"),
        ("network.body=json:loads", "not a Flax module"),
        ("network.options.heads=3", "not an option of the modules"),
        ("train.optimizer=adamm", "train.optimizer=optax:adamm"),
        ("train.optimizer_options.b7=1", "unexpected keyword argument 'b7'"),
        ("train.freeze_critic=true", "add train.init_from=RUN"),
        ("train.init_from=nowhere", "not a run directory"),
        ("env.options.x=1", "are for env=gym"),
        ("env.name=FetchReach-v4", "or env=gym"),
        ("data.minari=a/b-v0", "add env=gym"),
        ("ablation=no_chunks", "does not have that addition"),
        ("env.name=scene-play-oraclerep-v0 env.goals=state", "asks for oracle goals"),
        ("train.batch_size=100000000", "less than or equal to 1048576"),
        ("network.width=100000", "less than or equal to 16384"),
        ("network.width=16384 network.depth=12 train.batch_size=1000000", "GB are available"),
        ("eval.episodes=100000000", "less than or equal to 10000"),
        ("-m seed=range(100000)", "which is the limit"),
        ("-m experiment=lam agent=iql", "no run of this sweep reads it"),
        ("agent=ppo", "choose from"),
        ("env=puzzle", "puzzle-4x5"),
        ("env.name=cube-singel-play-v0", "did you mean cube-single-play-v0"),
        ("train.device=tpu" if jax.default_backend() != "tpu" else "train.device=gpu", "JAX cannot find"),
        ("train.devices=64", "finds only"),
        ("seed=0,1", "add -m"),
        ("experiment=td_n", "add -m"),
        ("seed", "write key=value"),
        ("data.path=nowhere.npz", "no such file"),
        (f"data.path={PUZZLE}", "has 99 observation and 5 action columns"),
        (f"env=pointmaze-large data.path={POINTMAZE}", "lie in walls of pointmaze-large"),
    ],
)
def test_bad_input_is_refused_briefly_and_leaves_nothing(arguments, message, tmp_path, capsys):
    with pytest.raises(SystemExit) as exit:
        main([*TINY, f"run_dir={tmp_path / 'run'}", *arguments.split()])
    lines = capsys.readouterr().err.splitlines()
    assert exit.value.code == 1 and len(lines) <= 2 and message in lines[-1]
    assert not (tmp_path / "run").exists()


def test_the_real_command_prints_one_line(tmp_path):
    code, output = finish(start("trl-train", "agent.expectile=2", cwd=tmp_path))
    assert (code, output) == (1, "error: agent.expectile=2: must be less than 1\n")
    assert not list(tmp_path.iterdir())


def test_commands_workers_and_analysis_start_without_heavy_imports():
    modules = "cli.train cli.evaluate cli.data cli.sweep envs.group envs.gym datasets.ogbench.generate"
    modules += " cli.status cli.search analysis.figures analysis.tables analysis.frames"
    code = "".join(f"import transitive_rl.{module};" for module in modules.split())
    code += "import sys; print([name for name in ('jax', 'wandb', 'mujoco') if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
