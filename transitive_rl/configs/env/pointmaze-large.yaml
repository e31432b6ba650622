# @package _global_
env: {name: pointmaze-large-navigate-v0}
agent: {discount: 0.99, lam: 0.7}
policy: {alpha: 10.0}
