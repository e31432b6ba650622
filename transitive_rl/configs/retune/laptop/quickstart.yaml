# @package _global_
defaults: [pointmaze-medium]
