# @package _global_
agent:
  name: bc
  label: BC
  implementation: transitive_rl.agents.bc:BC
# OGBench's GCBC.
policy:
  kind: ddpgbc
  goals: {future: 1.0, random: 0.0} # Cloning learns nothing about a goal that the path does not lead to.
