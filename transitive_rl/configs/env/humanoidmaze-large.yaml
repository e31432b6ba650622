# @package _global_
env: {name: humanoidmaze-large-navigate-v0}
agent: {discount: 0.995, lam: 0.1}
policy: {alpha: 0.1}
