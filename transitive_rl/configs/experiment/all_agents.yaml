# @package _global_
# Every agent of the package, on generated data. Use it with budget=desktop and an env=.
data: {source: generated}
hydra:
  sweeper:
    params:
      agent: trl,trl_plus,td,mc,nstep,dqc,sharsa,iql,ivl,hiql,crl,qrl,bc,fbc
      agent.n: 25
      seed: 0,1
