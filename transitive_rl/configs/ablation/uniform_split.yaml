# @package _global_
agent: {split: uniform}
