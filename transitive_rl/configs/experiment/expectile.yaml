# @package _global_
# Ablation of κ.
hydra:
  sweeper:
    params:
      agent.expectile: 0.5,0.6,0.7,0.8,0.9
