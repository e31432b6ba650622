# @package _global_
env: {name: humanoidmaze-medium-navigate-v0}
agent: {discount: 0.995, lam: 0.0}
policy: {alpha: 0.1}
