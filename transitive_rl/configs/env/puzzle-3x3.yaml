# @package _global_
env: {name: puzzle-3x3-play-v0}
agent: {discount: 0.99, lam: 0.5}
policy: {alpha: 2.0}
