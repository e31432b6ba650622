# @package _global_
env: {name: scene-play-v0}
agent: {discount: 0.99, lam: 1.0}
policy: {alpha: 1.0}
