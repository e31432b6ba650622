# @package _global_
defaults: [laptop-pointmaze-medium]
