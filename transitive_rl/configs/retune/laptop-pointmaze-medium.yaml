# @package _global_
# Chosen by the mean score of TRL, TD-10 and MC: see docs/results.md.
policy: {goals: {geometric: true}}
