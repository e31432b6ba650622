"""Which runs are alike: settings that are used or refused, and the fingerprint of the code."""

import importlib
import shutil
import subprocess
import sys
from functools import cache

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DATA, POINTMAZE, ROOT, dataset_of, read_json, train_tiny

from transitive_rl.agents.algorithm import build_agent
from transitive_rl.analysis.labels import group_runs
from transitive_rl.analysis.runs import find_runs
from transitive_rl.cli.compose import compose_config, load_config
from transitive_rl.cli.expand import expand, run_key
from transitive_rl.errors import UserError
from transitive_rl.identity import code
from transitive_rl.identity.settings import experiment_name, identity
from transitive_rl.training.learner import Learner
from transitive_rl.training.run_directory import RunDirectory
from transitive_rl.training.stored import load_agent
from transitive_rl.training.train import train

AGENTS = ["trl", "td", "mc", "trl_plus", "nstep", "iql", "crl", "qrl", "hiql", "bc", "fbc"]
CHANGES = [
    *("agent.discount=0.9", "agent.expectile=0.6", "agent.lam=0.3", "agent.loss=squared", "agent.tau=0.5"),
    *(
        "agent.distill=false",
        "policy.alpha=7",
        "policy.samples=3",
        "policy.flow_steps=2",
        "policy.beta=1",
        "network.members=3",
        "network=quasimetric",
        "policy.goals.geometric=true",
    ),
]


@cache
def program_of(*overrides):
    """What a run computes to train and to act, as text."""
    config = compose_config(
        ["env=antmaze-large", "network.depth=1", "network.width=8", "train.batch_size=4", *overrides]
    )
    learner = Learner(agent := build_agent(config), config)

    def run(state, dataset, keys):
        state, _ = learner._constant.update(state, dataset, 0, 2)
        inputs = dataset.states[:1], dataset.states[:1, :2]
        return state.params, agent.act(state.params, (), *inputs, keys)

    shapes = learner.state_shapes(), dataset_of([9], np.zeros((9, 29)), 8), jax.random.split(jax.random.key(0), 1)
    return jax.jit(run).lower(*shapes).as_text()


@settings(max_examples=10)
@given(st.sampled_from([agent for agent in AGENTS if agent != "mc"]), st.sampled_from(CHANGES))
def test_a_setting_is_accepted_exactly_if_it_changes_the_program(agent, change):
    base, changed = (compose_config(["env=antmaze-large", f"agent={agent}", *more]) for more in ([], [change]))
    matters = program_of(f"agent={agent}") != program_of(f"agent={agent}", change)
    assert (run_key(base) != run_key(changed)) == matters
    if not matters and base != changed:
        with pytest.raises(UserError, match=change):
            load_config(["env=antmaze-large", f"agent={agent}", change])


def test_monte_carlo_ends_the_same_whatever_tau_is(tmp_path):
    runs = [train_tiny(tmp_path / "plain", "agent=mc")]
    config = runs[0].read_config()
    other = {"run_dir": str(tmp_path / "other"), "agent": config.agent.model_copy(update={"tau": 0.9})}
    runs.append(train(config.model_copy(update=other)))
    jax.tree.map(np.testing.assert_array_equal, *(load_agent(run.path).state.params for run in runs))
    assert len(group_runs(find_runs([tmp_path]))[0].groups) == 1


@settings(max_examples=6)
@given(st.sets(st.sampled_from(AGENTS), min_size=2, max_size=3), st.sampled_from(["agent.lam", "policy.alpha"]))
def test_a_sweep_never_repeats_a_run(agents, key):
    readers = {
        "agent.lam": {"trl", "td", "mc", "trl_plus"},
        "policy.alpha": set(AGENTS) - {"nstep", "hiql", "bc", "fbc"},
    }[key]
    arguments = [f"agent={','.join(sorted(agents))}", f"{key}=0.2,0.4"]
    if agents & readers:
        assert len(expand(arguments)) == len(agents) + len(agents & readers)
    else:
        with pytest.raises(UserError, match="no run of this sweep reads it"):
            expand(arguments)


@given(st.sets(st.sampled_from(["eval.parallel=3", "train.log_every=7", "wandb.project=x", "agent.label=Y", "seed=5"])))
def test_logistics_names_and_seeds_are_no_part_of_identity(overrides):
    assert identity(load_config(sorted(overrides)), {}) == identity(load_config(), {})


def test_no_override_is_dropped():
    agent = load_config(["agent=trl_plus", "ablation=no_stitching", "ablation=uniform_split"]).agent
    assert (agent.goals.random, agent.split) == (0, "uniform")
    jobs = expand(["experiment=planner", "env=pointmaze-giant", "seed=0"])
    assert [job.config.env.name for job in jobs] == ["pointmaze-giant-navigate-v0"] * 4


def test_a_budget_leaves_an_agent_its_own_policy():
    assert load_config(["env=puzzle-3x3", "budget=desktop", "agent=bc"]).policy.kind == "ddpgbc"
    assert load_config(["env=pointmaze-large", "budget=desktop", "agent=qrl"]).policy.alpha == 0.0003


def test_cloning_runs_without_the_planner_beside_agents_that_plan():
    jobs = expand(["agent=trl,bc", "eval.planner=graph"])
    assert [job.config.eval.planner for job in jobs] == ["graph", "none"]


def test_the_directories_of_format_1_are_still_found():
    assert experiment_name(load_config(["eval.seed=0"])) == "trl-3da6a74e"
    assert (
        experiment_name(load_config(["eval.seed=1", "env=puzzle-3x3", "budget=desktop", "agent=trl_plus"]))
        == "trl+-cd59aea7"
    )


def test_the_release_table_is_current():
    """After an edit that changes no result, run `python -m transitive_rl.identity.code`.

    If results do change, first raise the module's edition in released.json, so that older runs are kept apart.
    """
    assert code.release_table() == read_json(code.RELEASE_FILE)
    assert code.current_code(load_config(["eval.planner=graph"]))["fingerprint"] == code.RELEASED


def test_the_first_edition_still_trains_as_format_1_did(tmp_path):
    old = RunDirectory(DATA / "run-format-1")
    config = old.read_config()
    moved = {"run_dir": str(tmp_path), "data": config.data.model_copy(update={"path": str(POINTMAZE)})}
    new = train(config.model_copy(update=moved))
    states = (load_agent(run.path).state.params for run in (old, new))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), *states)
    assert len(group_runs(find_runs([old.path, new.path]))[0].groups) == 1


def test_the_fingerprint_follows_edits_to_the_package(tmp_path):
    package = shutil.copytree(ROOT / "transitive_rl", tmp_path / "transitive_rl")
    script = (
        "from transitive_rl.cli.compose import load_config; from transitive_rl.identity.code import current_code;"
        "print([list(current_code(load_config([f'agent={a}']))['modules']) for a in ('trl', 'trl_plus', 'td')])"
    )
    for name, old, new in [
        ("agents/td.py", "class TD(Agent):", '# A comment.\nclass TD(Agent):\n    """A docstring."""\n'),
        ("evaluation/picture.py", "dpi=130", "dpi=300"),
        ("agents/trl.py", "leg(i, k) * leg(k, j)", "leg(k, j)"),
    ]:
        assert old in (package / name).read_text()
        (package / name).write_text((package / name).read_text().replace(old, new))
    changed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert changed.strip() == str([["transitive_rl.agents.trl"]] * 2 + [[]])


def test_two_versions_of_an_outside_agent_are_kept_apart(tmp_path, monkeypatch):
    def write(scale, comment=""):
        (tmp_path / "lab_rule.py").write_text(f"SCALE = {scale}  {comment}\n")
        for name in ("lab_rule", "lab_agent"):
            importlib.reload(importlib.import_module(name))

    (tmp_path / "lab_agent.py").write_text(
        "from lab_rule import SCALE\nfrom transitive_rl.agents.mc import MC\n"
        "class Mine(MC):\n    def target(self, leg, i, k, j):\n        return SCALE * self.discounted(i, j)\n"
    )
    git = ["git", "-C", tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Begin"]):
        subprocess.run([*git, *command], check=True)
    monkeypatch.syspath_prepend(tmp_path)
    mine, folder = ["agent=mc", "agent.implementation=lab_agent:Mine"], tmp_path / "runs"
    for seed, version in enumerate([(1,), (1, "# A comment."), (0.5,)]):
        write(*version)
        run = train_tiny(folder / str(seed), *mine, f"seed={seed}")
    assert run.read_summary()["agent_git_commit"] == subprocess.getoutput(f"git -C '{tmp_path}' rev-parse HEAD")
    groups = group_runs(find_runs([folder]))[0].groups
    assert sorted(len(group.runs) for group in groups) == [1, 2] and all("code=" in group.label for group in groups)
    with pytest.raises(UserError, match="other code: lab_rule changed"):
        train_tiny(folder / "0", *mine)
