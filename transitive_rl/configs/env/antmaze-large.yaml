# @package _global_
env: {name: antmaze-large-navigate-v0}
agent: {discount: 0.99, lam: 0.0}
policy: {alpha: 0.7}
