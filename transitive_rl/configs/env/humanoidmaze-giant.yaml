# @package _global_
env: {name: humanoidmaze-giant-navigate-v0}
data: # The paper's 1B rows are not hosted, and 100M are. `nstep` was published on the standard set.
  source: "${by_agent:{nstep: standard, default: ${by_task:{humanoidmaze-giant-navigate: 100m, default: standard}}}}"
  recipe_rows: "${by_agent:{nstep: null, default: ${by_task:{humanoidmaze-giant-navigate: 1000000000, default: null}}}}"
  interval: 4000
agent: {discount: 0.999, lam: 0.0, goals: {geometric: false}}
policy: {alpha: 0.1}
network: {depth: 4, width: 1024}
