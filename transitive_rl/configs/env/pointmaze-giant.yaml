# @package _global_
# Not in the paper: the pointmaze-large recipe with OGBench's discount for giant mazes.
env: {name: pointmaze-giant-navigate-v0}
agent: {discount: 0.995, lam: 0.7}
policy: {alpha: 10.0}
