# @package _global_
env: {name: puzzle-4x5-play-v0}
data: {recipe_rows: 1_000_000_000}
agent: {discount: 0.999, lam: 0.0, goals: {geometric: false}}
policy: {kind: rejection, goals: {future: 0.5, random: 0.5, geometric: true}}
network: {depth: 4, width: 1024}
