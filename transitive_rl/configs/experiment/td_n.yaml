# @package _global_
# The paper's central comparison. Agents that have no n run once.
hydra:
  sweeper:
    params:
      agent: trl,mc,td
      agent.n: 1,5,10,25,50,100
