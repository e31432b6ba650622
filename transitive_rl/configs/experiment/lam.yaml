# @package _global_
# Ablation of λ.
hydra:
  sweeper:
    params:
      agent.lam: 0.0,0.1,0.5,0.7,1.0,2.0
