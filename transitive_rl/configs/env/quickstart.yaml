# @package _global_
# Needs no network. Its budget defaults to `laptop`.
defaults: [pointmaze-medium, _self_]

data: {source: generated}
