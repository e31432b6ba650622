# @package _global_
# The paper's central figure: 96 runs of a million steps, on the hosted 100M sets.
defaults: [td_n, _self_]

data: {source: 100m}
hydra:
  sweeper:
    params:
      env: humanoidmaze-giant,puzzle-4x5,puzzle-4x6
      seed: 0,1,2,3
