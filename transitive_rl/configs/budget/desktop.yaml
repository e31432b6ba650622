# @package _global_
# A few minutes of training on one core, with every addition that helped there: see docs/results.md.
agent: {tau: 0.02}
network: {depth: 3, width: 64, standardize: true}
train: {steps: 20_000, batch_size: 256, learning_rate: 3.0e-3, cosine_decay: true, log_every: 2000, checkpoint_every: 10_000}
eval: {times: 1}
