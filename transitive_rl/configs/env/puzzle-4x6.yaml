# @package _global_
defaults: [puzzle-4x5, _self_]

env: {name: puzzle-4x6-play-v0}
