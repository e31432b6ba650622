# @package _global_
# The other families beside TRL, on generated pointmaze data. Use it with budget=laptop.
data: {source: generated}
eval: {times: 1}
hydra:
  sweeper:
    params:
      env: pointmaze-medium,pointmaze-large
      agent: trl,bc,fbc,iql,crl,qrl
      seed: 0,1,2
