# @package _global_
# Chosen on the medium maze by the mean score of TRL, TD-10 and MC: see docs/results.md.
policy: {goals: {geometric: true}}
