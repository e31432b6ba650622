# @package _global_
env: {name: cube-single-play-v0}
agent: {discount: 0.99, lam: 0.7}
policy: {alpha: 1.0}
