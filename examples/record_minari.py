"""Record aimless play in a gymnasium-robotics environment: `python examples/record_minari.py ENV_ID DATASET_ID STEPS`.

The player knows no goal. It draws a random action, and holds it for ten steps on average.
"""

import sys
import warnings

import gymnasium
import gymnasium_robotics
import minari
import numpy as np

import transitive_rl

CHANCE_OF_CHANGE = 0.1

env_id, dataset_id, steps = sys.argv[1:]
gymnasium.register_envs(gymnasium_robotics)
transitive_rl.mend_robotics()
warnings.filterwarnings("ignore", module="minari")  # It asks for an author and a link.
env, random = minari.DataCollector(gymnasium.make(env_id)), np.random.default_rng(0)
env.action_space.seed(0)
over = True
for step in range(int(steps)):
    if over:
        env.reset(seed=step)
    if over or random.random() < CHANCE_OF_CHANGE:
        action = env.action_space.sample()
    over = any(env.step(action)[2:4])
dataset = env.create_dataset(dataset_id, algorithm_name="random actions, held")
print(f"Recorded {dataset.total_episodes:,} episodes. Train on them with data.minari={dataset_id}")
