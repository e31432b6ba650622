"""Which of a sweep's runs train together, as one job."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from transitive_rl.config import Config
from transitive_rl.sweeps.job import Job
from transitive_rl.training.numbers import numbers_of, pack_key

USUAL_SIZE = 8
SMALL_UPDATE = 2**16  # The batch size times the width. A larger update keeps a CPU's cores busy alone.


def plan_packs(jobs: Sequence[Job], accelerated: bool, at_once: int, streams: Callable[[Job], bool]) -> list[list[Job]]:
    """By the settings alone, and for a launcher that runs `at_once` jobs at a time.

    A job splits its pack further if the memory of its machine, or an outside agent, needs that.
    """
    alike: dict[str, list[Job]] = {}
    for job in jobs:
        alike.setdefault(pack_key(job.config, numbers_of(job.config)), []).append(job)
    packs = []
    for group in alike.values():
        config = group[0].config
        if config.pack != "auto":
            count = math.ceil(len(group) / config.pack)
        elif (accelerated and config.train.device != "cpu") or (_is_small(config) and not streams(group[0])):
            # A multiple of `at_once`, so that no GPU or core is left idle.
            count = min(at_once * math.ceil(len(group) / USUAL_SIZE / at_once), len(group))
        else:
            count = len(group)
        packs += [[group[place] for place in part] for part in np.array_split(range(len(group)), count)]
    places = {job.note_file: place for place, job in enumerate(jobs)}
    return sorted(packs, key=lambda pack: places[pack[0].note_file])


def _is_small(config: Config) -> bool:
    return config.train.batch_size * max(config.network.width, config.policy.width or 0) <= SMALL_UPDATE
