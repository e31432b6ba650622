"""Times the authors' code or OGBench's, in their checkout and under their interpreter. It imports nothing of ours.

Their `main.py` does not start on current libraries, so this calls their loader, sampler, agent and evaluator.
It reads one JSON request a line, and answers each with one JSON line.
"""

import importlib
import json
import os
import sys
import time
from typing import Any


class Peer:
    def prepare_iql(self, path: str, settings: dict[str, Any]) -> None:
        iql = importlib.import_module("agents.gciql")
        self._configure(iql, settings)
        discrete = settings["discrete"]
        load = importlib.import_module("ogbench").load_dataset
        rows = load(path, ob_dtype="uint8", action_dtype="int32" if discrete else "float32", compact_dataset=True)
        self.sampler = self._sampler(rows)
        actions = rows["actions"].max(keepdims=True) if discrete else rows["actions"][:1]
        self.agent = iql.GCIQLAgent.create(0, rows["observations"][:1], actions, self.config)

    def prepare_trl(self, dataset: str, path: str, settings: dict[str, Any]) -> None:
        trl = importlib.import_module("agents.trl")
        self._configure(trl, settings)
        self.name, self.path = dataset.replace("-v0", "-oraclerep-v0"), path
        self.loader = importlib.import_module("envs.env_utils").make_env_and_datasets
        self.env, rows, _ = self.loader(self.name, dataset_path=path)
        self.sampler = self._sampler(rows)
        self.agent = trl.TRLAgent.create(0, self.sampler.sample(1), self.config)

    def update(self, count: int) -> float:
        """Seconds an update."""
        started = time.perf_counter()
        for _ in range(count):
            self.agent, _ = self.agent.update(self.sampler.sample(self.config["batch_size"]))
        importlib.import_module("jax").block_until_ready(self.agent)
        return (time.perf_counter() - started) / count

    def compile_policy(self) -> None:
        state, info = self.env.reset()
        key = importlib.import_module("jax").random.PRNGKey(0)
        self.agent.sample_actions(observations=state, goals=info["goal"], temperature=0, seed=key)

    def evaluate(self, episodes: int) -> float:
        """Seconds a simulator step, over some episodes of the first task."""
        evaluate = importlib.import_module("utils.evaluation").evaluate
        started = time.perf_counter()
        _, played, _ = evaluate(
            self.agent, self.env, self.name, task_id=1, config=self.config, num_eval_episodes=episodes
        )
        return (time.perf_counter() - started) / sum(len(episode["action"]) for episode in played)

    def change_shard(self) -> float:
        """Seconds for which training stops."""
        started = time.perf_counter()
        rows, _ = self.loader(self.name, dataset_path=self.path, dataset_only=True, cur_env=self.env)
        self.sampler = self._sampler(rows)
        return time.perf_counter() - started

    def _configure(self, agent: Any, settings: dict[str, Any]) -> None:
        self.config = agent.get_config()
        self.config.update_from_flattened_dict({k: tuple(v) if isinstance(v, list) else v for k, v in settings.items()})

    def _sampler(self, rows: Any) -> Any:
        datasets = importlib.import_module("utils.datasets")
        return datasets.GCDataset(datasets.Dataset.create(**rows), self.config)


if __name__ == "__main__":
    sys.path[0] = "."
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    peer = Peer()
    for line in sys.stdin:
        method, arguments = json.loads(line)
        print(json.dumps(getattr(peer, method)(*arguments)), file=replies, flush=True)
