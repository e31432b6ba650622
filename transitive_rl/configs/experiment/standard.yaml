# @package _global_
# The paper's table of ten standard tasks, with the baselines that this package has: 360 runs.
eval: {episodes: 50}
hydra:
  sweeper:
    params:
      env: pointmaze-large,antmaze-large,humanoidmaze-medium,humanoidmaze-large,antsoccer-arena,cube-single,cube-double,scene,puzzle-3x3,puzzle-4x4
      agent: bc,fbc,ivl,iql,crl,qrl,td,mc,trl
      seed: 0,1,2,3
