name: td
label: TD-${.n}
implementation: transitive_rl.agents.td:TD
expectile: 0.7
n: 1
