# @package _global_
# No trajectory of `stitch` data is as long as a task. So cloning fails, and a plan over the critic's distances does not.
env: {name: pointmaze-large-stitch-v0}
data: {source: generated}
policy:
  alpha: 0.5
  goals: # Random goals would teach cloning nothing.
    future: "${by_agent:{bc: 1.0, default: 0.5}}"
    random: "${by_agent:{bc: 0.0, default: 0.5}}"
train: {steps: 3000, learning_rate: 3.0e-3, cosine_decay: true}
eval:
  times: 1
  episodes: 5
  planner: "${by_agent:{bc: none, default: graph}}"
hydra:
  sweeper:
    params:
      agent: trl_plus,bc
