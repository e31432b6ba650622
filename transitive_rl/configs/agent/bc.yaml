# @package _global_
agent:
  name: bc
  label: BC
  implementation: transitive_rl.agents.bc:BC
# OGBench's GCBC.
policy:
  kind: ddpgbc
  goals: {current: 0.0, future: 1.0, random: 0.0, geometric: false}
