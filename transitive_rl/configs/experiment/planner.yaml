# @package _global_
# What TRL+ and the planner are each worth, on generated pointmaze data. Use it with budget=desktop.
data: {source: generated}
eval: {planner: graph, times: 1, episodes: 50}
hydra:
  sweeper:
    params:
      env.name: pointmaze-medium-navigate-v0,pointmaze-large-navigate-v0,pointmaze-giant-navigate-v0,pointmaze-giant-stitch-v0
      agent: trl_plus,trl,td,mc
      agent.n: 5
      seed: 0,1,2,3
