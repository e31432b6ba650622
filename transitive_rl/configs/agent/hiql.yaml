# @package _global_
# OGBench's settings.
agent:
  name: hiql
  label: HIQL
  implementation: transitive_rl.agents.hiql:HIQL
  expectile: 0.7
  subgoal_steps: "${by_task:{humanoidmaze: 100, cube: 10, scene: 10, puzzle: 10, powderworld: 10, default: 25}}"
  code_size: 10
  high_beta: "${by_task:{explore: 10.0, default: 3.0}}"
  goals: {current: 0.2, future: 0.5, random: 0.3}
policy:
  kind: awr
  beta: "${by_task:{explore: 10.0, default: 3.0}}"
