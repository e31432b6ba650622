# @package _global_
# Chosen on puzzle-3x3: see docs/results.md.
data: {source: standard}
agent:
  discount: 0.995
  lam: 0.0
  distill: "${by_agent:{td: false, mc: false, default: true}}" # Only two learned legs need to meet at a full state.
  goals: {geometric: true}
policy:
  kind: rejection
  chunk: 3
  width: 256
  goals: {future: 1.0, random: 0.0, geometric: true}
network: {goal_gaps: true}
