# @package _global_
env: {name: puzzle-4x4-play-v0}
agent: {discount: 0.99, lam: 2.0}
policy: {alpha: 2.0}
