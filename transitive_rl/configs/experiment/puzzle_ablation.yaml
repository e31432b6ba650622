# @package _global_
# TRL+ on generated puzzle data with re-dealt boards, and then without one addition at a time. Use it with
# budget=desktop, and env= one of the puzzles.
data: {source: generated, redeal: true}
eval: {episodes: 50}
hydra:
  sweeper:
    params:
      agent: trl_plus
      ablation: none,no_redeal,no_goal_gaps,no_chunks,no_stitching
      seed: 4,5
