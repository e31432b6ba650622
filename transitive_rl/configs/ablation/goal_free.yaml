# @package _global_
policy: {sees_goal: false}
