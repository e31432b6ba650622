# @package _global_
# Jobs side by side on this machine. hydra.launcher.n_jobs=-1 runs one for each GPU or, without GPUs, each core.
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    batch_size: 1
