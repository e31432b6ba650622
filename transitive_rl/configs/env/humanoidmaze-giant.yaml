# @package _global_
env: {name: humanoidmaze-giant-navigate-v0}
data: {recipe_rows: 1_000_000_000, interval: 4000}
agent: {discount: 0.999, lam: 0.0, goals: {geometric: false}}
policy: {alpha: 0.1}
network: {depth: 4, width: 1024}
