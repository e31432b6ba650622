"""`train.py` and `trl-train`."""

import argparse
import sys
from collections.abc import Sequence
from importlib import resources

import yaml

from transitive_rl.cli.compose import CONFIGS, as_typed, choices_of, load_config
from transitive_rl.cli.jax_setup import start_only, start_quickly
from transitive_rl.cli.terminal import find_modules_here, plain_errors, print_success
from transitive_rl.configs import recipes
from transitive_rl.console import results
from transitive_rl.datasets.collection import data_label
from transitive_rl.errors import UserError
from transitive_rl.schema import user_path
from transitive_rl.training.run_directory import with_planner
from transitive_rl.training.train import train

EXAMPLES = """examples:
  train.py -m experiment=quickstart launcher=local
  train.py                                    TRL on generated pointmaze-medium data
  train.py env=puzzle-4x5 agent=td agent.n=25 seed=1
  train.py env=pointmaze-large budget=laptop data.source=generated run_dir=DIR
  train.py env.name=antmaze-giant-stitch-v0 env.goals=state
  train.py env=gym env.name=my_module:Room-v0 data.path=room.npz budget=laptop
  train.py -m experiment=td_n env=puzzle-4x5 seed=0,1,2,3 pack=8 sweep_dir=DIR launcher=slurm
"""


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parser().parse_intermixed_args(argv)
    overrides = as_typed(arguments.overrides, arguments.config_dir, arguments.multirun)
    find_modules_here()
    start_quickly()
    with plain_errors():
        if any(override.startswith(("hydra.run.dir=", "hydra.sweep.dir=")) for override in overrides):
            raise UserError("Hydra's own folders are not used; give run_dir= or sweep_dir=")
        if not arguments.multirun and (groups := {"experiment", "launcher", "pack"} & choices_of(overrides).keys()):
            raise UserError(f"{min(groups)}= is for sweeps; add -m")
        if arguments.cfg:
            yaml.safe_dump(load_config(overrides).model_dump(mode="json"), sys.stdout, sort_keys=False)
        elif arguments.multirun:
            train_many(overrides)
        else:
            train_one(overrides)


def train_many(overrides: Sequence[str]) -> None:
    from transitive_rl.cli.expand import launch_overrides
    from transitive_rl.cli.launch import Launcher
    from transitive_rl.cli.search import search
    from transitive_rl.cli.sweep import sweep

    launcher = Launcher(launch_overrides(overrides))
    if launcher.searches:
        search(overrides)
    else:
        sweep(overrides, launcher)


def train_one(overrides: Sequence[str]) -> None:
    config = load_config(overrides)
    start_only(config.train.device)
    run = train(config)
    if config.eval.episodes:
        print_success(run.read_rows()[-1], config.eval.episodes)
        if config.eval.planner == "graph":
            print_success(run.read_rows()[-1], config.eval.episodes, planned=True)
        results.print(f"Data: {data_label(run.read_summary()['dataset'])}")
    for name, picture in {"Picture": run.picture_file, "With the planner": with_planner(run.picture_file)}.items():
        if picture.exists():
            results.print(f"{name}: {picture}")
    results.print(f"Run: {run.path}")


def _parser() -> argparse.ArgumentParser:
    groups = {
        group: sorted(file.name.removesuffix(".yaml") for file in resources.files(CONFIGS).joinpath(group).iterdir())
        for group in ("agent", "network", "budget", "experiment", "launcher")
    }
    groups = {"env": sorted(recipes.table("env"))} | groups
    parser = argparse.ArgumentParser(
        description="Train a goal-conditioned agent on offline data, and evaluate it.",
        epilog="".join(f"{group}= {', '.join(names)}\n" for group, names in groups.items()) + "\n" + EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="Hydra overrides")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    parser.add_argument("-c", "--cfg", choices=["job"], help="print the config with all its keys, and stop")
    parser.add_argument("--resolve", action="store_true", help=argparse.SUPPRESS)  # Hydra's flag; --cfg always does.
    parser.add_argument(
        "-cd", "--config-dir", type=user_path, help="a folder with your own agent/, network/, env/ or budget/ files"
    )
    return parser
