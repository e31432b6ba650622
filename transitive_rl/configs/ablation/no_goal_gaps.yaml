# @package _global_
network: {goal_gaps: false}
