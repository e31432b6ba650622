# @package _global_
# OGBench's discount, for a giant maze that borrows the recipe of a smaller one.
agent: {discount: 0.995}
