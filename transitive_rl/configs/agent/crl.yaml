# @package _global_
agent:
  name: crl
  label: CRL
  implementation: transitive_rl.agents.crl:CRL
  goals: {geometric: true}
policy:
  kind: "${by_task:{powderworld: awr, default: ddpgbc}}"
  alpha: "${by_task:{noisy: 0.1, explore: 0.003, pointmaze: 0.03, antmaze: 0.1, antsoccer: 0.3, humanoidmaze: 0.1, humanoidmaze-giant: 0.3, puzzle-4x5: 1.0, puzzle-4x6: 1.0, default: 3.0}}"
