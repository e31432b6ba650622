# @package _global_
policy: {chunk: 1}
