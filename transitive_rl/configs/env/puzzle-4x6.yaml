# @package _global_
defaults: [puzzle-4x5, _self_]

env: {name: puzzle-4x6-play-v0}
data: # The paper's 1B rows are not hosted, and 100M are.
  source: "${by_task:{puzzle-4x6-play: 100m, default: standard}}"
  recipe_rows: "${by_task:{puzzle-4x6-play: 1000000000, default: null}}"
