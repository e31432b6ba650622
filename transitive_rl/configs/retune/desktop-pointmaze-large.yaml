# @package _global_
defaults: [desktop-pointmaze-medium]
