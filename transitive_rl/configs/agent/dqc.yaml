# @package _global_
# Published for humanoidmaze-giant, the large puzzles, and three or more cubes. The recipe supplies the layers and γ.
agent:
  name: dqc
  label: DQC-${.n}
  implementation: transitive_rl.agents.dqc:DQC
  n: 25
  quantile: "${by_task:{cube: 0.93, puzzle-4x6: 0.7, puzzle: 0.9, default: 0.5}}"
  expectile: "${by_task:{cube-octuple: 0.5, puzzle: 0.5, default: 0.8}}"
  reduce: "${by_task:{cube: min, default: mean}}"
  goals: {current: 0.2, future: 0.5, random: 0.3, geometric: false}
policy:
  kind: rejection
  sees_goal: false
  chunk: "${by_task:{cube: 5, scene: 5, puzzle: 5, default: 1}}"
train: {batch_size: "${by_task:{pixels: 256, default: 4096}}"}
