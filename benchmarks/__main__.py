"""Prints Markdown tables. Each figure is the median of the rounds, with their range. Linux only."""

import argparse
import os
import platform
from pathlib import Path

import jax
import platformdirs

from benchmarks import commands, evaluation, generation, runs, streaming, updates
from benchmarks.harness import Bench
from benchmarks.peer import Checkout
from transitive_rl.hardware import core_count

BENCHMARKS = {
    "updates": updates.run,
    "parts": updates.parts,
    "pixels": updates.pixels,
    "packs": updates.packs,
    "sweeps": runs.sweeps,
    "evaluation": evaluation.run,
    "planner": evaluation.planner,
    "beside": runs.beside,
    "streaming": streaming.run,
    "generation": generation.run,
    "startup": commands.startup,
    "memory": commands.memory,
    "compare": commands.compare,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", type=Path, help="a checkout of the authors' code, to time beside ours")
    parser.add_argument("--peer-python", type=Path, help="an interpreter that has its dependencies")
    parser.add_argument(
        "--ogbench", type=Path, help="a checkout of OGBench, whose generators and IQL that interpreter runs"
    )
    scratch = platformdirs.user_cache_path("transitive-rl") / "benchmarks"
    parser.add_argument("--folder", type=Path, default=scratch, help="for synthetic data, up to 7 GB (%(default)s)")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - BENCHMARKS.keys():
        parser.error(f"no benchmark {min(unknown)}; choose from {', '.join(BENCHMARKS)}")
    if bool(arguments.peer or arguments.ogbench) != bool(arguments.peer_python):
        parser.error("--peer-python goes together with --peer, --ogbench or both")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Several processes share the GPU.
    peer, ogbench = (
        Checkout(folder.resolve(), arguments.peer_python.absolute()) if folder else None
        for folder in (arguments.peer, arguments.ogbench)
    )
    bench = Bench(arguments.folder.resolve(), arguments.rounds, peer, ogbench)
    machine = f"{jax.devices()[0].device_kind}, {core_count()} {platform.machine()} cores"
    print(f"{machine}, Python {platform.python_version()}, jax {jax.__version__}, {bench.rounds} rounds")
    for name in arguments.names or BENCHMARKS:
        BENCHMARKS[name](bench)


if __name__ == "__main__":
    main()
