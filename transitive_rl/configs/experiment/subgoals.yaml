# @package _global_
# A subgoal policy over several critics, and over none. Use it with budget=desktop, and env= a pointmaze or a humanoidmaze.
data: {source: generated}
policy:
  subgoal_steps: "${by_task:{humanoidmaze: 60, default: 25}}" # About one cell of the maze.
  stall_noise: "${by_task:{pointmaze: 2.0, default: 0.3}}"
train:
  steps: "${by_task:{humanoidmaze: 15000, default: 20000}}"
eval: {episodes: 50}
hydra:
  sweeper:
    params:
      agent: trl_plus,td,mc,bc
      agent.n: 25
      seed: 0,1,2,3
