# @package _global_
# Cloning with the flow policy (GCFBC).
agent:
  name: fbc
  label: FBC
  implementation: transitive_rl.agents.bc:BC
policy:
  kind: rejection
  goals: {future: 1.0, random: 0.0, geometric: true}
