"""`trl-data`: fetch, generate and check datasets, and train the walkers that generate them."""

import argparse
import re
from collections.abc import Sequence
from importlib import resources

import yaml

from transitive_rl.atomic import atomic_writer
from transitive_rl.cli.data_check import check_dataset
from transitive_rl.cli.terminal import plain_errors
from transitive_rl.console import results
from transitive_rl.datasets.ogbench.download import Downloader
from transitive_rl.datasets.ogbench.generate import Plan, check_size, generate
from transitive_rl.datasets.ogbench.protocols import protocol
from transitive_rl.envs.ogbench.catalog import Task, find_task
from transitive_rl.errors import UserError
from transitive_rl.schema import user_path
from transitive_rl.walkers.bodies import BODIES
from transitive_rl.walkers.files import load_walker


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parser().parse_args(argv)
    with plain_errors():
        arguments.command(arguments)


def _fetch(arguments: argparse.Namespace) -> None:
    task = _task(arguments.name.replace("-100m", ""))
    defaults = yaml.safe_load(resources.files("transitive_rl.configs").joinpath("train.yaml").read_text())["data"]
    folder, mirrors = arguments.dir or user_path(defaults["dir"]), arguments.mirror or defaults["mirrors"]
    downloader = Downloader(folder, mirrors, arguments.timeout, complete_twins=True)
    results.print(str(downloader.large_set(task) if "-100m" in arguments.name else downloader.standard_set(task)))


def _generate(arguments: argparse.Namespace) -> None:
    task = _task(arguments.name)
    method = protocol(task)
    episodes, shard_episodes = arguments.episodes or method.episodes, arguments.shard_episodes or method.shard_episodes
    if arguments.walker and not task.walker_body:
        raise UserError(f"--walker: {task.dataset} is made by a script, not by a walker; remove it")
    walker = load_walker(task.walker_body, arguments.walker) if task.walker_body else None
    plan = Plan(task, arguments.out, arguments.seed, episodes, shard_episodes, walker)
    check_size(plan)
    if arguments.shards and arguments.shards.stop > plan.shard_count:
        raise UserError(f"--shards: {episodes:,} episodes make only the shards 0-{plan.shard_count - 1}")
    generate(plan, arguments.shards, arguments.workers)
    results.print(f"Generated data. Train on it with: env.name={task.dataset} data.path={plan.folder}")


def _train_walker(arguments: argparse.Namespace) -> None:
    if arguments.out.exists():
        raise UserError(f"{arguments.out} exists; delete it, or choose another --out")
    with atomic_writer(arguments.out) as file:  # Opened first, so that an unwritable place shows before the training.
        from transitive_rl.walkers.curriculum import train_walker

        walker = train_walker(BODIES[arguments.body], arguments.seed, arguments.length)
        walker.save(file)
    results.print(f"Trained {walker.name}. Use it with: trl-data generate NAME --walker {arguments.out} --out DIR")


def _task(name: str) -> Task:
    try:
        return find_task(name)
    except ValueError as error:
        raise UserError(f"{name}: {error}") from None


def _count(text: str, least: int = 1) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number of at least {least}")
    return int(text)


def _shard_range(text: str) -> range:
    match = re.fullmatch(r"(\d+)(?:-(\d+))?", text)
    if not match or not (shards := range(int(match[1]), int(match[2] or match[1]) + 1)):
        raise argparse.ArgumentTypeError(f"{text} is not a shard (7) or a range with both ends included (0-99)")
    return shards


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="trl-data", description="Fetch, generate and check OGBench datasets.")
    commands = parser.add_subparsers(required=True, metavar="{fetch,generate,check,train-walker}")

    fetch = commands.add_parser("fetch", help="download a hosted dataset")
    fetch.set_defaults(command=_fetch)
    fetch.add_argument("name", help="such as puzzle-4x5-play-v0, or puzzle-4x5-play-100m-v0")
    fetch.add_argument("--dir", type=user_path, help="default: OGBench's cache, ~/.ogbench/data")
    fetch.add_argument("--mirror", action="append", metavar="URL", help="repeat it to try several in order")
    fetch.add_argument("--timeout", type=_count, default=30, help="seconds without a byte (default: 30)")

    make = commands.add_parser("generate", help="make maze, arm or powderworld data; the same command resumes")
    make.set_defaults(command=_generate)
    make.add_argument("name", help="such as pointmaze-large-navigate-v0")
    make.add_argument("--out", type=user_path, required=True, metavar="DIR")
    make.add_argument("--episodes", type=_count, help="in the whole dataset (default: as in the standard set)")
    make.add_argument("--seed", type=lambda text: _count(text, least=0), default=0)
    make.add_argument("--shard-episodes", type=_count, help="default: 1M rows' worth")
    make.add_argument("--shards", type=_shard_range, metavar="A-B", help="make only these, A and B included")
    make.add_argument("--workers", type=_count, help="default: one for each core")
    make.add_argument("--walker", type=user_path, metavar="FILE", help="ant, humanoid: replaces the package's walker")

    teach = commands.add_parser("train-walker", help="train the ant's or the humanoid's walker again, on two cores")
    teach.set_defaults(command=_train_walker)
    teach.add_argument("body", choices=BODIES)
    teach.add_argument("--out", type=user_path, required=True, metavar="FILE.npz")
    teach.add_argument("--seed", type=lambda text: _count(text, least=0), default=0)
    teach.add_argument("--length", type=_count, default=100, metavar="PERCENT", help="of the usual training")

    check = commands.add_parser("check", help="read a file or shard folder in full, and describe it")
    check.set_defaults(command=lambda arguments: check_dataset(arguments.path))
    check.add_argument("path", type=user_path)
    return parser
