# @package _global_
defaults: [desktop-puzzle-3x3]
