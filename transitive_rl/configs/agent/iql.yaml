# @package _global_
agent:
  name: iql
  label: IQL
  implementation: transitive_rl.agents.iql:IQL
  expectile: 0.9
  goals: {current: 0.2, future: 0.5, random: 0.3}
policy:
  kind: "${by_task:{powderworld: awr, default: ddpgbc}}"
  alpha: "${by_task:{noisy: 0.03, explore: 0.01, pointmaze: 0.003, antmaze: 0.3, antsoccer: 0.1, humanoidmaze: 0.1, humanoidmaze-giant: 0.3, default: 1.0}}"
