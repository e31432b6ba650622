# @package _global_
env: {name: cube-double-play-v0}
agent: {discount: 0.99, lam: 1.0}
policy: {alpha: 10.0}
