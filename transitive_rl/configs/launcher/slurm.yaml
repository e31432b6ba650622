# @package _global_
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    name: transitive-rl
    timeout_min: 240
    max_num_timeout: 1000 # Requeue at every time limit.
    gpus_per_node: 1
    cpus_per_task: 8
    mem_gb: 32
