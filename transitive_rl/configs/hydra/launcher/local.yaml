# One job for each GPU or, without GPUs, each core.
n_jobs: -1
