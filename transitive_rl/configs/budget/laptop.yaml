# @package _global_
# About a minute of training on two cores.
agent: {tau: 0.02}
network: {depth: 3, width: 64, standardize: "${by_task:{pixels: false, default: true}}"}
train:
  steps: "${by_task:{pixels: 1000, default: 20000}}"
  batch_size: "${by_task:{pixels: 64, default: 256}}"
  learning_rate: 1.0e-3
  log_every: 1000
  checkpoint_every: 5000
eval: {times: 4}
