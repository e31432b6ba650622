# @package _global_
# OGBench's policy goals for `explore` data, whose trajectories lead nowhere.
policy: {goals: {future: 0.0, random: 1.0}}
