# @package _global_
# Chosen on the medium maze: see docs/results.md.
data: {source: standard}
policy: {alpha: 0.3, width: 256, goals: {geometric: true}}
