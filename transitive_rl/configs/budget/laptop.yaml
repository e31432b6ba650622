# @package _global_
# About a minute of training on two cores.
agent: {tau: 0.02}
network: {depth: 3, width: 64, standardize: true}
train: {steps: 20_000, batch_size: 256, learning_rate: 1.0e-3, log_every: 1000, checkpoint_every: 5000}
eval: {times: 4}
