# @package _global_
# A few minutes of training on one core, with every addition that helped there: see docs/results.md.
agent: {tau: 0.02}
network:
  depth: 3
  width: "${by_task:{pixels: 128, puzzle: 128, default: 64}}"
  standardize: "${by_task:{pixels: false, puzzle: false, default: true}}"
train:
  steps: "${by_task:{pixels: ${by_task:{powderworld: 10000, default: 20000}}, puzzle: 130000, humanoidmaze: 40000, antmaze: 25000, default: 20000}}"
  learning_rate: "${by_task:{pixels: ${by_task:{powderworld: 5.0e-4, default: 1.0e-3}}, puzzle: 2.0e-3, default: 3.0e-3}}"
  batch_size: "${by_task:{pixels: 64, default: 256}}"
  cosine_decay: true
  log_every: 2000
  checkpoint_every: 10_000
eval: {times: 1}
