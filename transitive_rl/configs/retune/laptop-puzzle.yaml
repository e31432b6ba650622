# @package _global_
# A trial run has no use for 100M rows.
data: {source: standard}
