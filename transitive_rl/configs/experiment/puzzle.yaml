# @package _global_
# TRL+ on generated puzzle data. Use it with budget=desktop, and env= one of the puzzles.
data: {source: generated}
eval: {episodes: 50}
hydra:
  sweeper:
    params:
      agent: trl_plus
      seed: 4,5,6,7
