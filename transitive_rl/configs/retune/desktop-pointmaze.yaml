# @package _global_
# Chosen on all three mazes: see docs/results.md.
policy: {alpha: 0.5, goals: {geometric: true}}
