# @package _global_
agent: {goals: {future: 1.0, random: 0.0}}
