# @package _global_
# Published for humanoidmaze-giant, cube-octuple and the large puzzles. The recipe supplies the layers and γ.
agent:
  name: sharsa
  label: SHARSA
  implementation: transitive_rl.agents.sharsa:SHARSA
  subgoal_steps: "${by_task:{humanoidmaze: 50, cube: 50, default: 25}}"
  reduce: "${by_task:{humanoidmaze: mean, default: min}}"
  goals: {current: 0.2, future: 0.5, random: 0.3, geometric: false}
policy:
  kind: rejection
  chunk: 1
  goals:
    future: "${by_task:{humanoidmaze: 1.0, cube: 1.0, default: 0.5}}"
    random: "${by_task:{humanoidmaze: 0.0, cube: 0.0, default: 0.5}}"
    geometric: "${by_task:{humanoidmaze: false, default: true}}"
