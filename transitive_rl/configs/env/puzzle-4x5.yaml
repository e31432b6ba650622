# @package _global_
env: {name: puzzle-4x5-play-v0}
data: # The paper's 1B rows are not hosted, and 100M are. `nstep` was published on the standard set.
  source: "${by_agent:{nstep: standard, default: ${by_task:{puzzle-4x5-play: 100m, default: standard}}}}"
  recipe_rows: "${by_agent:{nstep: null, default: ${by_task:{puzzle-4x5-play: 1000000000, default: null}}}}"
agent: {discount: 0.999, lam: 0.0, goals: {geometric: false}}
policy: {kind: rejection, goals: {future: 0.5, random: 0.5, geometric: true}}
network: {depth: 4, width: 1024}
