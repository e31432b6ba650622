# uv run wandb sweep --project transitive-rl examples/wandb_sweep.yaml
# uv run wandb agent ENTITY/transitive-rl/SWEEP_ID
program: train.py
method: grid
metric: {name: eval/success, goal: maximize}
parameters:
  agent.n: {values: [1, 5, 10, 25, 50, 100]}
  seed: {values: [0, 1, 2, 3]}
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - agent=td
  - ${args_no_hyphens}
