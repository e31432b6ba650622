"""Evaluating every finished run of a sweep again, side by side."""

import os
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from transitive_rl.console import counted, notices, say
from transitive_rl.envs.workers import WorkerError, Workers
from transitive_rl.errors import Damaged, Interrupted, UserError, plain_message
from transitive_rl.hardware import core_count, free_memory
from transitive_rl.identity.code import current_code, simulator_code
from transitive_rl.sweeps.shares import Share, divide_machine, gpu_groups, keep_to
from transitive_rl.sweeps.status import Status, statuses_in
from transitive_rl.training.provenance import provenance
from transitive_rl.training.reevaluation import Request, read_evaluation
from transitive_rl.training.run_directory import RunDirectory
from transitive_rl.training.signals import on_stop_signals

PROCESS_BYTES = 3e9  # JAX, the largest recipe's networks, and ten of the largest simulators.


class Task(NamedTuple):
    name: str
    run: RunDirectory
    request: Request


def reevaluate(folder: Path, request: Request) -> bool:
    """What is on disk already is kept. Returns whether every run now has its evaluation."""
    statuses, failures = statuses_in([folder]), 0
    finished = [status for status in statuses if status.state == "finished"]
    if not finished:
        raise UserError(f"no run in {folder} has finished; trl-status says why")
    request.applied_to(RunDirectory(finished[0].path).read_config())  # A bad value is refused once, not for each run.
    tasks: list[Task] = []
    kept: list[Task] = []
    for status in finished:
        try:
            for task in _tasks_of(status, request):
                (kept if _is_done(task) else tasks).append(task)
        except UserError as error:
            notices.print(f"{_name(status)}: {error}", style="red")
            failures += 1
    if not failures:
        _refuse_unread(request, [task.request for task in [*kept, *tasks]])
    say(f"{counted(len(finished), 'finished run')}: {counted(len(kept), 'evaluation')} done, {len(tasks)} to do")
    failures += _evaluate_all(tasks, request.options.device) if tasks else 0
    if len(finished) < len(statuses):
        say(f"Left out {counted(len(statuses) - len(finished), 'unfinished run')}; repeat this when all have finished")
    return not failures and len(finished) == len(statuses)


def _name(status: Status) -> str:
    return f"{status.method} on {status.task}, seed {status.seed}"


def _tasks_of(status: Status, request: Request) -> list[Task]:
    run = RunDirectory(status.path)
    return [
        Task(_name(status) + (", with the planner" if part.typed["planner"] == "graph" else ""), run, part)
        for part in request.parts_for(run.read_config(), run.read_summary())
    ]


def _refuse_unread(request: Request, parts: Sequence[Request]) -> None:
    unread = [key for key in request.acting if not any(key in part.acting for part in parts)]
    if not any(part.typed["planner"] == "graph" for part in parts):
        unread += ["eval.planner"] if request.typed.get("planner") == "graph" else []
        unread += ["eval.planner_nodes"] if "planner_nodes" in request.typed else []
        unread += ["data.path"] if request.options.data_path else []
    if unread:
        raise UserError(f"{unread[0]}: no run of this sweep reads it; remove it")


def _is_done(task: Task) -> bool:
    """By today's code and simulator."""
    config = task.run.read_config()
    file = task.request.file(task.run, config)
    try:
        record = read_evaluation(file)
    except (FileNotFoundError, Damaged):
        return False
    applied = task.request.applied_to(config)
    if applied.eval.videos and not file.with_name(f"{file.stem}-videos").exists():
        return False
    physics = config.environment.physics
    return (
        physics(record["versions"]) == physics(provenance(config.agent.implementation)["versions"])
        and record.get("simulator_code") == simulator_code(config)
        and record.get("code", {}).get("fingerprint") == current_code(applied)["fingerprint"]
    )


def _evaluate_all(tasks: Sequence[Task], device: str) -> int:
    """Returns the number of failures."""
    gpus = gpu_groups(1) if device in ("auto", "gpu") else []
    most = len(gpus) or (core_count() if device in ("auto", "cpu") else 1)
    count, failures = max(1, min(len(tasks), most, int(free_memory() / PROCESS_BYTES))), 0
    # Without a GPU, the processes must not compete for a TPU.
    variables = {"TTY_COMPATIBLE": "0"} | ({} if gpus or device in ("gpu", "tpu") else {"JAX_PLATFORMS": "cpu"})
    tasks = [task._replace(request=task.request.with_workers(max(1, core_count() // count))) for task in tasks]
    signals: list[int] = []

    def stop(number: int) -> None:
        signals.append(number)
        workers.kill()

    with Workers(_Evaluating, count, variables) as workers, on_stop_signals(stop):
        try:
            workers.call("take", dict(enumerate(divide_machine(count, gpus))))
            for number, (task, result) in enumerate(zip(tasks, workers.map("evaluate", tasks), strict=True), 1):
                failed = isinstance(result, str)
                failures += failed
                outcome = f"failed: {result}" if failed else f"{result:.1%}"
                notices.print(f"[{number}/{len(tasks)}] {task.name}: {outcome}", style="red" if failed else None)
        except WorkerError:
            if not signals:
                raise
            say("Stopped. The same command goes on.")
            raise Interrupted(signals[0]) from None
    return failures


class _Evaluating:
    """It lives in a worker."""

    def take(self, share: Share) -> None:
        os.environ.update(share.variables)
        keep_to(share.cores)

    def evaluate(self, task: Task) -> float | str:
        """The success, or why there is none."""
        import jax

        try:
            return task.request.evaluate(task.run).success
        except Exception as error:
            return plain_message(error) or traceback.format_exc()
        finally:
            jax.clear_caches()
