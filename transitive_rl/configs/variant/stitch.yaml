# @package _global_
# OGBench's policy goals for `stitch` data, whose trajectories are too short to contain a task.
policy: {goals: {future: 0.5, random: 0.5}}
