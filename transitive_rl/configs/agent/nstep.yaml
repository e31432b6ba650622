# @package _global_
# Published for the three long-horizon tasks, whose recipes supply the layers and γ.
agent:
  name: nstep
  label: NS-${.n}
  implementation: transitive_rl.agents.nstep:NStep
  n: 25
  quantile: "${by_task:{puzzle: 0.7, default: 0.5}}"
  goals: {current: 0.2, future: 0.5, random: 0.3, geometric: false}
policy:
  kind: rejection
  sees_goal: false
train: {batch_size: "${by_task:{pixels: 256, default: 4096}}"}
