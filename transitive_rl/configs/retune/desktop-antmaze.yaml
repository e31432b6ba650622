# @package _global_
# Chosen on the large maze, with the planner: see docs/results.md.
agent: {discount: 0.96} # A small policy learns to steer only by goals that are a few metres away.
policy: {alpha: 0.3, width: 256, goals: {geometric: true}}
