# @package _global_
# Jobs side by side on this machine. hydra.launcher.n_jobs sets how many.
defaults:
  - override /hydra/launcher: local
