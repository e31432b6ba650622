# @package _global_
agent:
  name: qrl
  label: QRL
  implementation: transitive_rl.agents.qrl:QRL
  slack: 0.05
  goals: {current: 0.0, future: 0.0, random: 1.0}
policy:
  kind: "${by_task:{powderworld: awr, default: ddpgbc}}"
  alpha: "${by_task:{noisy: 0.03, explore: 0.001, pointmaze: 0.0003, antmaze: 0.003, antsoccer: 0.003, humanoidmaze: 0.001, default: 0.3}}"
