# @package _global_
data: {redeal: false}
