"""Handing a sweep's jobs to the launcher that its arguments choose."""

import getpass
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from hydra import compose
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from transitive_rl.cli.compose import hydra_errors, own_hydra
from transitive_rl.console import counted, say
from transitive_rl.errors import UserError
from transitive_rl.hardware import core_count
from transitive_rl.sweeps import slurm
from transitive_rl.sweeps.execute import run_here, run_side_by_side
from transitive_rl.sweeps.job import FOLDER, Job, Launch
from transitive_rl.sweeps.shares import divide_machine, gpu_groups

GPU_REQUESTS = ("gpus_per_node", "gpus_per_task", "gres", "additional_parameters")  # Of Slurm.
Packs = Sequence[Sequence[Job]]


class Launcher:
    def __init__(self, overrides: Sequence[str]) -> None:
        self._overrides = overrides
        self._config = hydra_config(overrides)
        choices = self._config.hydra.runtime.choices
        self._name, self.searches = choices["hydra/launcher"], choices["hydra/sweeper"] != "basic"
        self.runs_here, self.is_slurm = self._name == "basic", self._name == "submitit_slurm"

    @property
    def asks_for_gpus(self) -> bool:
        if not self.is_slurm:
            return False
        per_node, per_task, *others = (self._config.hydra.launcher[key] for key in GPU_REQUESTS)
        return bool(per_node or per_task) or "gpu" in str(others)

    def new_launch(self) -> Launch:
        return Launch(secrets.token_hex(6), 0, getpass.getuser() if self.is_slurm else None)

    def plan(self, jobs: Sequence[Job], streams: Callable[[Job], bool]) -> Packs:
        """`streams` tells whether a job's data is larger than its window."""
        from transitive_rl.sweeps.packs import plan_packs

        plan = partial(plan_packs, jobs, streams=streams)
        if self.runs_here:
            from transitive_rl.training.devices import find_devices

            return plan(any(find_devices(job.config.train)[0].platform != "cpu" for job in jobs), 1)
        if self._name == "local":
            self._gpus, count = _gpu_groups(jobs), self._config.hydra.launcher.n_jobs
            if not isinstance(count, int):
                raise UserError(f"hydra.launcher.n_jobs={count}: must be a whole number")
            self._at_once = min(len(jobs), count if count > 0 else len(self._gpus) or core_count())
            return plan(bool(self._gpus), self._at_once)
        on_gpus = self.asks_for_gpus or any(job.config.train.device in ("gpu", "tpu") for job in jobs)
        return plan(on_gpus, 1 if on_gpus else len(jobs))  # On a cluster's CPUs, more jobs finish sooner.

    def submit(self, packs: Packs, launch: Launch) -> None:
        """For Slurm. It returns at once."""
        keep_files_in(self._config, packs[0][0].config.sweep_dir)
        settings: Any = OmegaConf.to_container(self._config.hydra.launcher, resolve=True)
        del settings["_target_"]
        job_id = slurm.submit(packs, launch.name, settings)
        say(f"Queued {counted(len(packs), 'job')} under Slurm's id {job_id}; {_logs(packs)}")

    def run(self, packs: Packs) -> None:
        """For the other launchers, after `plan`. It returns when all have ended."""
        if self.runs_here:
            for pack in packs:
                run_here(pack)
        elif self._name == "local":
            shares = divide_machine(min(len(packs), self._at_once), self._gpus)
            say(f"Running {counted(len(packs), 'job')}, {len(shares)} at a time; {_logs(packs)}")
            run_side_by_side(packs, shares)
        else:
            self._run_in_plugin(packs)

    def _run_in_plugin(self, packs: Packs) -> None:
        config = self._config
        keep_files_in(config, packs[0][0].config.sweep_dir)
        task = partial(_run_numbered, slurm.ScheduledPacks(packs))
        folder = str(config.hydra.sweep.dir).replace("'", "\\'")
        each = [*(o for o in self._overrides if o.startswith("launcher=")), f"hydra.sweep.dir='{folder}'"]
        with plugin_context(config) as context:
            plugin = Plugins.instance().instantiate_launcher(hydra_context=context, task_function=task, config=config)
            try:
                for returned in plugin.launch([each] * len(packs), initial_job_idx=0):
                    returned.return_value  # noqa: B018  (raises what the job raised)
            except Exception as error:
                cause = next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
                raise UserError(
                    f"the launcher failed: {cause}\n"
                    "Jobs that are already queued go on; once they end, repeat the command"
                ) from error


def hydra_config(overrides: Sequence[str]) -> DictConfig:
    """With Hydra's own settings."""
    with hydra_errors(), own_hydra():
        return compose("train", list(overrides), return_hydra_config=True)


def keep_files_in(config: DictConfig, sweep_dir: str) -> None:
    """Those of Hydra's plugins."""
    config.sweep_dir = sweep_dir.replace("${", "\\${")
    config.hydra.sweep.dir = f"${{sweep_dir}}/{FOLDER}"


@contextmanager
def plugin_context(config: DictConfig) -> Iterator[HydraContext]:
    with own_hydra():
        yield HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))


def _gpu_groups(jobs: Sequence[Job]) -> list[str]:
    wanted = {job.config.train.devices for job in jobs}
    if "all" in wanted:
        raise UserError("launcher=local shares the machine out, so train.devices=all has no meaning; give a number")
    return gpu_groups(max(map(int, wanted))) if any(job.config.train.device != "cpu" for job in jobs) else []


def _run_numbered(packs: slurm.ScheduledPacks, _: DictConfig) -> None:
    packs(int(HydraConfig.get().job.num))


def _logs(packs: Packs) -> str:
    return f"the logs are in {packs[0][0].note_file.parent}"
