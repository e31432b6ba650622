# @package _global_
# Changes nothing: the first row of an ablation.
