# @package _global_
env: {name: antsoccer-arena-navigate-v0}
agent: {discount: 0.99, lam: 0.5}
policy: {alpha: 0.3}
