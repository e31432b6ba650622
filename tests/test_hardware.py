import pytest

from transitive_rl import hardware
from transitive_rl.cli.compose import load_config
from transitive_rl.evaluation import evaluator

VERSION_2 = {
    "own": "0::/job/step\n",
    "job/cpu.max": "250000 100000\n",
    "job/memory.max": "3000000\n",
    "job/memory.stat": "anon 900000\nfile 2000000\nshmem 100000\nanon_thp 500\n",
    "job/step/cpu.max": "max 100000\n",
    "job/step/memory.max": "max\n",
}
VERSION_1 = {  # In a container, the group's own folder is at the top.
    "own": "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n1:name=systemd:/\n",
    "cpu,cpuacct/cpu.cfs_quota_us": "250000\n",
    "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
    "cpu,cpuacct/docker/cpu.cfs_quota_us": "-1\n",
    "cpu,cpuacct/docker/cpu.cfs_period_us": "100000\n",
    "memory/memory.limit_in_bytes": "3000000\n",
    "memory/memory.stat": "rss 7\ntotal_cache 2000000\ntotal_rss 1000000\ntotal_rss_huge 500\n",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2, {}], ids=["v1", "v2", "none"])
def test_a_control_groups_limits_count(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(hardware, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(hardware, "CGROUPS", tmp_path)
    monkeypatch.setattr(hardware, "usable_cores", lambda: list(range(64)))
    found = hardware.core_count(), hardware.total_memory(), hardware.free_memory()
    assert found == (3, 3_000_000, 2_000_000) if files else found[0] == 64 and found[1] >= found[2] > 1e8


@pytest.mark.parametrize(
    ("overrides", "cores", "gigabytes", "expected"),
    [
        ("env=puzzle-4x5", 2, 16, (10, 2)),
        ("env=puzzle-4x5", 16, 128, (75, 16)),
        ("env=puzzle-4x5", 16, 4, (6, 4)),
        ("env=puzzle-4x5", 16, 0.5, (1, 1)),
        ("env=pointmaze-medium", 4, 4, (75, 4)),
        ("env=pointmaze-medium eval.episodes=1", 64, 128, (5, 5)),
        ("env=puzzle-4x5 eval.parallel=30 eval.workers=6", 2, 1, (30, 6)),
    ],
)
def test_slots_and_workers_follow_the_machine(overrides, cores, gigabytes, expected, monkeypatch):
    monkeypatch.setattr(evaluator, "core_count", lambda: cores)
    monkeypatch.setattr(evaluator, "total_memory", lambda: gigabytes * 1e9)
    config = load_config(overrides.split())
    assert evaluator.slots_and_workers(config.environment, config.eval) == expected
