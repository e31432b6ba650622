import os
import signal
import subprocess
import sys
from collections import Counter
from importlib import resources

import psutil
import pytest
from support import PUZZLE, TINY, assert_same_state, finish, start, succeed, train_tiny, untimed_rows, wait_until

from transitive_rl.cli.expand import expand
from transitive_rl.cli.launch import Launcher
from transitive_rl.cli.train import main
from transitive_rl.sweeps import shares
from transitive_rl.sweeps.status import statuses_in
from transitive_rl.training.run_directory import RunDirectory

LONG = ["train.steps=6000", "train.log_every=500", "train.device=cpu"]
PACK = ["seed=0,1", "pack=2"]


def runs_in(folder):
    return [RunDirectory(path.parent) for path in sorted(folder.glob("*/*/*/config.yaml"))]


def under_way(folder, count=1):
    return lambda: sum(bool(run.read_rows()) for run in runs_in(folder)) >= count


def labels(*overrides):
    return [(job.config.agent.label, job.config.seed) for job in expand(overrides)]


def test_td_n_runs_each_method_once_for_each_seed():
    methods = ["TRL", "MC", "TD-1", "TD-5", "TD-10", "TD-25", "TD-50", "TD-100"]
    assert labels("experiment=td_n", "seed=range(2)") == [(method, seed) for seed in (0, 1) for method in methods]
    assert (
        labels("experiment=td_n", "agent.n=3")
        == labels("agent=trl,mc,td", "agent.n=3,3")
        == [("TRL", 0), ("MC", 0), ("TD-3", 0)]
    )
    assert labels("experiment=td_n", "agent=mc") == [("MC", 0)]


def test_all_agents_has_every_agent_on_one_budget():
    configs = [job.config for job in expand(["experiment=all_agents", "env=puzzle-3x3", "budget=desktop", "seed=0"])]
    files = resources.files("transitive_rl.configs").joinpath("agent").iterdir()
    assert sorted(f"{config.agent.name}.yaml" for config in configs) == sorted(file.name for file in files)
    assert len({(config.train.steps, config.train.batch_size, config.network.width) for config in configs}) == 1


def test_the_other_presets():
    jobs = expand(["experiment=long_horizon", "seed=0"])
    assert len({job.run.path for job in jobs}) == 24 and {job.config.data.source for job in jobs} == {"100m"}
    assert {job.config.network.width for job in jobs} == {1024}
    assert [job.config.agent.expectile for job in expand(["experiment=expectile"])] == [0.5, 0.6, 0.7, 0.8, 0.9]
    assert len(expand(["experiment=lam", "agent.lam=0,1", "env=glob(puzzle-4x*)"])) == 6
    assert len({job.config.env.name for job in expand(["experiment=standard", "agent=trl", "seed=0"])}) == 10
    assert len(labels("experiment=standard", "env=scene", "seed=0")) == 9
    jobs = expand(["experiment=subgoals", "budget=desktop", "env=pointmaze-giant,humanoidmaze-giant", "seed=0"])
    assert sorted(job.config.policy.subgoal_steps for job in jobs) == [25] * 4 + [60] * 4
    agents = [job.config.agent for job in expand(["experiment=ablations", "env=antmaze-large,scene", "seed=0"])]
    assert sorted((agent.lam, agent.expectile, agent.loss) for agent in agents) == [
        *[(0, 0.5, "bce"), (0, 0.7, "bce"), (0, 0.7, "bce"), (0, 0.7, "squared")],
        *[(1, 0.5, "bce"), (1, 0.7, "bce"), (1, 0.7, "squared")],
    ]


def test_a_setting_may_follow_the_seed():
    assert [job.config.eval.seed for job in expand(["seed=3,4", "eval.seed=${seed}"])] == [3, 4]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("agent=td agent.n=5,0", "agent.n=0"),
        ("agent=trl,mc agent.n=5", "use agent=td"),
        (f"data.path='{PUZZLE}' seed=0,1", "99 observation"),
        ("env=pointmaze-medium,pointmaze-large", "lie in walls"),
        ("seed=0,1 run_dir=one", "would share"),
        ("eval.workers=1,2", "one experiment"),
        ("data.interval=5,6", "on this data"),
        ("agent.label=a,b", "one experiment"),
        ("experiment=lam experiment=td_n", "one preset"),
        ("launcher=local train.devices=3", "does not split"),
        ("hydra.sweep.dir=x", "sweep_dir="),
        ("launcher=cloud", "choose from local, slurm"),
    ],
)
def test_a_bad_job_stops_the_sweep_before_it_starts(arguments, message, tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["-m", *TINY, f"sweep_dir={tmp_path}", *arguments.split()])
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_a_failure_stops_no_other_run_and_repeating_skips_the_finished(tmp_path):
    command = ["train.py", "-m", *TINY, "train.learning_rate=1e30,1e-3", f"sweep_dir={tmp_path / 'a b'}"]
    code, output = finish(start(*command, cwd=tmp_path))
    assert code == 1 and "Traceback" not in output and "1 failed, 1 finished" in output
    assert output.index("[1/2] failed") < output.index("[2/2] finished")
    assert "2 runs: 1 finished, 1 to do" in finish(start(*command, cwd=tmp_path))[1]
    assert [path.name for path in tmp_path.iterdir()] == ["a b"]


def test_a_run_that_is_training_elsewhere_is_left_alone(tmp_path, capsys):
    arguments = [*TINY, f"sweep_dir={tmp_path}"]
    (job,) = expand(arguments)
    job.run.update_summary(status="running", step=5)
    with job.run.lock(), pytest.raises(SystemExit):
        main(["-m", *arguments])
    output = capsys.readouterr()
    assert "training in other processes" in output.err and "1 run: 1 running" in output.out


def test_a_damaged_run_stops_no_other(tmp_path, capsys):
    arguments = [*TINY, "seed=0,1", f"sweep_dir={tmp_path}"]
    damaged, _ = expand(arguments)
    damaged.run.path.mkdir(parents=True)
    damaged.run.summary_file.write_text('{"form')
    with pytest.raises(SystemExit):
        main(["-m", *arguments])
    states = {status.seed: status for status in statuses_in([tmp_path])}
    assert states[1].state == "finished" and "move the run away" in states[0].detail


@pytest.mark.parametrize("asked", ["gres=gpu:1", "gpus_per_task=1", "partition=cpu"])
def test_a_slurm_job_that_asks_for_a_gpu_in_any_way_must_use_it(asked):
    launcher = Launcher(["launcher=slurm", "hydra.launcher.gpus_per_node=null", f"hydra.launcher.{asked}"])
    assert launcher.asks_for_gpus == ("gpu" in asked)


def test_a_killed_sweep_leaves_no_process_and_its_job_saves(tmp_path):
    sweep = start("train.py", "-m", *TINY, *LONG, "train.steps=10000000", "launcher=local", f"sweep_dir={tmp_path}")
    wait_until(under_way(tmp_path), sweep)
    children = psutil.Process(sweep.pid).children(recursive=True)
    sweep.kill()
    finish(sweep)
    _, left = psutil.wait_procs(children, timeout=60)
    assert children and [child for child in left if child.status() != "zombie"] == []
    assert any(runs_in(tmp_path)[0].checkpoints.iterdir())


def test_shares_of_a_machine(monkeypatch):
    monkeypatch.setattr(shares, "usable_cores", lambda: list(range(8)))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    assert (shares.gpu_groups(1), shares.gpu_groups(2)) == (["2", "5"], ["2,5"])
    assert shares.divide_machine(2, ["2", "5"]) == [shares.Share([0, 1, 2, 3], "2"), shares.Share([4, 5, 6, 7], "5")]
    assert shares.Share([0], "5").variables == {"CUDA_VISIBLE_DEVICES": "5", "MUJOCO_EGL_DEVICE_ID": "5"}
    assert [(share.gpu, share.gpu_is_shared) for share in shares.divide_machine(4, ["2", "5"])] == [
        ("2", True),
        ("5", True),
    ] * 2
    assert [(share.cores, share.gpu) for share in shares.divide_machine(8, [])] == [([n], None) for n in range(8)]


def job_processes(sweep):
    children = psutil.Process(sweep.pid).children(recursive=True)
    return [child for child in children if child.status() != "zombie" and "transitive_rl.cli.job" in child.cmdline()]


def test_local_jobs_run_side_by_side_survive_a_crash_and_save_on_ctrl_c(tmp_path):
    command = [
        "train.py",
        "-m",
        *TINY,
        "train.steps=10000000",
        "train.log_every=500",
        "train.device=cpu",
        "seed=range(8)",
        "pack=2",
    ]
    sweep = start(
        *command, "launcher=local", "hydra.launcher.n_jobs=2", f"sweep_dir={tmp_path}", start_new_session=True
    )
    try:
        wait_until(under_way(tmp_path, 4), sweep)
        first, second = job_processes(sweep)
        if sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1:
            assert not set(first.cpu_affinity()) & set(second.cpu_affinity())
        assert Counter(status.state for status in statuses_in([tmp_path])) == {"running": 4, "queued": 4}
        first.kill()
        wait_until(under_way(tmp_path, 6), sweep)
    finally:
        os.killpg(sweep.pid, signal.SIGINT)
    code, output = finish(sweep)
    assert code != 0 and "killed by SIGKILL" in output and "Traceback" not in output
    assert "8 runs: 2 failed, 6 stalled" in output and "and 3 more: stopped" in output
    assert sum(any(run.checkpoints.glob("*")) for run in runs_in(tmp_path)) >= 4


def assert_ends_like_an_unbroken_run(sweep, tmp_path):
    code, output = finish(sweep)
    assert code == 0, output
    _, run = runs_in(tmp_path / "sweep")
    log = "".join(file.read_text() for file in (tmp_path / "sweep/.sweep").glob("job-*.log"))
    assert "[seed=1] Saved at step" in log and "[seed=1] Resuming from step" in log
    unbroken = train_tiny(tmp_path / "unbroken", *LONG, "seed=1")
    assert_same_state(run, unbroken)
    assert untimed_rows(run) == untimed_rows(unbroken)


def test_submitit_requeues_after_the_run_has_saved(tmp_path):
    sweep = start(
        "train.py", "-m", *TINY, *LONG, *PACK, "hydra/launcher=submitit_local", f"sweep_dir={tmp_path / 'sweep'}"
    )
    wait_until(under_way(tmp_path / "sweep"), sweep)
    job_processes(sweep)[0].parent().send_signal(signal.SIGUSR2)
    assert_ends_like_an_unbroken_run(sweep, tmp_path)


@pytest.mark.skipif(not os.environ.get("TRL_TEST_SLURM"), reason="opt-in: see tests/slurm/start.sh")
@pytest.mark.parametrize(
    "interruption", [["scancel", "--signal=USR2"], ["scontrol", "requeue"]], ids=["time-limit", "preemption"]
)
def test_slurm_requeues(interruption, tmp_path):
    resources = [
        "gpus_per_node=null",
        f"cpus_per_task={len(os.sched_getaffinity(0))}",
        "mem_gb=2",
        f"name={tmp_path.name}",
    ]
    launcher = ["launcher=slurm", *(f"hydra.launcher.{setting}" for setting in resources)]
    command = ["train.py", "-m", *TINY, *LONG, *PACK, *launcher, f"sweep_dir={tmp_path / 'sweep'}"]
    assert "Queued 1 job" in succeed(*command) and "2 are in Slurm's queue" in succeed(*command)
    waiting = start("trl-status", "--wait", tmp_path / "sweep")
    wait_until(under_way(tmp_path / "sweep"), waiting)
    (job,) = subprocess.check_output(["squeue", "--noheader", "--format=%i", f"--name={tmp_path.name}"]).split()
    subprocess.run([*interruption, job], check=True)
    assert_ends_like_an_unbroken_run(waiting, tmp_path)
