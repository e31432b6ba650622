"""From values to actions: one file for each `policy.kind`, and the planner, which steers any of them."""
