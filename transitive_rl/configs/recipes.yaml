# What each `env=` sets: the paper's recipe for that task, unless a comment says otherwise.
env:
  humanoidmaze-giant:
    env: {name: humanoidmaze-giant-navigate-v0}
    data: # The paper's 1B rows are not hosted, and 100M are. `nstep` was published on the standard set.
      source: "${by_agent:{nstep: standard, default: ${by_task:{humanoidmaze-giant-navigate: 100m, default: standard}}}}"
      recipe_rows: "${by_agent:{nstep: null, default: ${by_task:{humanoidmaze-giant-navigate: 1000000000, default: null}}}}"
      interval: 4000
    agent: {discount: 0.999, lam: 0.0, goals: {geometric: false}}
    policy: {alpha: 0.1}
    network: {depth: 4, width: 1024}
  puzzle-4x5: &large_puzzle
    env: {name: puzzle-4x5-play-v0}
    data:
      source: "${by_agent:{nstep: standard, default: ${by_task:{puzzle-4x5-play: 100m, default: standard}}}}"
      recipe_rows: "${by_agent:{nstep: null, default: ${by_task:{puzzle-4x5-play: 1000000000, default: null}}}}"
    agent: {discount: 0.999, lam: 0.0, goals: {geometric: false}}
    policy: {kind: rejection, goals: {future: 0.5, random: 0.5, geometric: true}}
    network: {depth: 4, width: 1024}
  puzzle-4x6:
    <<: *large_puzzle
    env: {name: puzzle-4x6-play-v0}
    data:
      source: "${by_task:{puzzle-4x6-play: 100m, default: standard}}"
      recipe_rows: "${by_task:{puzzle-4x6-play: 1000000000, default: null}}"

  humanoidmaze-medium: {env: {name: humanoidmaze-medium-navigate-v0}, agent: {discount: 0.995, lam: 0.0}, policy: {alpha: 0.1}}
  humanoidmaze-large: {env: {name: humanoidmaze-large-navigate-v0}, agent: {discount: 0.995, lam: 0.1}, policy: {alpha: 0.1}}
  puzzle-3x3: {env: {name: puzzle-3x3-play-v0}, agent: {discount: 0.99, lam: 0.5}, policy: {alpha: 2.0}}
  puzzle-4x4: {env: {name: puzzle-4x4-play-v0}, agent: {discount: 0.99, lam: 2.0}, policy: {alpha: 2.0}}
  pointmaze-medium: &point {env: {name: pointmaze-medium-navigate-v0}, agent: {discount: 0.99, lam: 0.7}, policy: {alpha: 10.0}}
  pointmaze-large: {env: {name: pointmaze-large-navigate-v0}, agent: {discount: 0.99, lam: 0.7}, policy: {alpha: 10.0}}
  antmaze-large: {env: {name: antmaze-large-navigate-v0}, agent: {discount: 0.99, lam: 0.0}, policy: {alpha: 0.7}}
  antsoccer-arena: {env: {name: antsoccer-arena-navigate-v0}, agent: {discount: 0.99, lam: 0.5}, policy: {alpha: 0.3}}
  cube-single: {env: {name: cube-single-play-v0}, agent: {discount: 0.99, lam: 0.7}, policy: {alpha: 1.0}}
  cube-double: {env: {name: cube-double-play-v0}, agent: {discount: 0.99, lam: 1.0}, policy: {alpha: 10.0}}
  scene: {env: {name: scene-play-v0}, agent: {discount: 0.99, lam: 1.0}, policy: {alpha: 1.0}}

  # Not in the paper: the pointmaze-large recipe with OGBench's discount for giant mazes.
  pointmaze-giant: {env: {name: pointmaze-giant-navigate-v0}, agent: {discount: 0.995, lam: 0.7}, policy: {alpha: 10.0}}
  # Not in the paper. OGBench's baselines take AWR here, and sample their actions.
  powderworld-easy: &powderworld
    env: {name: powderworld-easy-play-v0}
    policy: {kind: awr, temperature: "${by_policy:{rejection: 0.0, default: 0.3}}"}
  powderworld-medium: {<<: *powderworld, env: {name: powderworld-medium-play-v0}}
  powderworld-hard: {<<: *powderworld, env: {name: powderworld-hard-play-v0}}
  # Needs no network. Its budget defaults to `laptop`.
  quickstart: {<<: *point, data: {source: generated}}
  # Any Gymnasium goal environment: see docs/own-environment.md.
  gym:
    env: {kind: gym, name: null}
    agent: {discount: 0.99, lam: 0.0}
    policy: {alpha: 0.1, goals: {geometric: true}}
    network: {standardize: true}
    eval: {episodes: "${by_task:{no-simulator: 0, default: 100}}"}

# For an OGBench dataset with no recipe of its own: the nearest one of its family.
nearest:
  pointmaze: pointmaze-large
  antmaze: antmaze-large
  humanoidmaze: humanoidmaze-large
  antsoccer: antsoccer-arena
  cube: cube-double
  puzzle: puzzle-4x4

# Changes to the recipe, in this order. A row applies if the run has all of its words: those of its budget, of its
# recipe's family, and of the dataset in `env.name=`. Frames add `pixels`, which for a visual task replaces the family.
adjustments:
  # OGBench's settings: for a giant maze that borrows the recipe of a smaller one; for data whose trajectories are too
  # short to contain a task; and for data whose trajectories lead nowhere.
  borrowed giant: {agent: {discount: 0.995}}
  stitch: {policy: {goals: {future: 0.5, random: 0.5}}}
  explore: {policy: {goals: {future: 0.0, random: 1.0}}}
  # And for frames.
  pixels:
    env: {goals: state}
    data: {crop: "${by_task:{cube: 0.5, scene: 0.5, puzzle: 0.5, default: 0.0}}"}
    network: {channels: 16}
    train: {steps: 500_000, batch_size: 256}

  # A short run has no use for 100M rows. docs/results.md says how the other values were chosen.
  laptop pointmaze: {policy: {goals: {geometric: true}}}
  laptop humanoidmaze: {data: {source: standard}}
  laptop puzzle: {data: {source: standard}}
  laptop pixels: &small_encoder {network: {channels: 8}, policy: {goals: {geometric: true}}}
  desktop pixels: *small_encoder
  desktop powderworld:
    agent: {discount: 0.97, lam: 0.7}
    policy: {kind: ddpgbc, alpha: 1.0}
    network: {goal_gaps: true}
  desktop pointmaze: {policy: {alpha: 0.5, goals: {geometric: true}}}
  desktop humanoidmaze: {data: {source: standard}, policy: {alpha: 0.3, width: 256, goals: {geometric: true}}}
  desktop antmaze:
    agent: {discount: 0.96} # A small policy learns to steer only by goals that are a few metres away.
    policy: {alpha: 0.3, width: 256, goals: {geometric: true}}
  desktop puzzle:
    data: {source: standard}
    agent:
      discount: 0.995
      lam: 0.0
      distill: "${by_agent:{td: false, mc: false, default: true}}" # Only two learned legs need to meet at a full state.
      goals: {geometric: true}
    policy: {kind: rejection, chunk: 3, width: 256, goals: {future: 1.0, random: 0.0, geometric: true}}
    network: {goal_gaps: true}
