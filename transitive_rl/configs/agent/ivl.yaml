# @package _global_
# OGBench's GCIVL.
agent:
  name: ivl
  label: IVL
  implementation: transitive_rl.agents.ivl:IVL
  expectile: 0.9
  goals: {current: 0.2, future: 0.5, random: 0.3}
policy:
  kind: awr
  beta: "${by_task:{powderworld: 3.0, default: 10.0}}"
