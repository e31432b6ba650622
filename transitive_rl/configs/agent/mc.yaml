name: mc
label: MC
implementation: transitive_rl.agents.mc:MC
expectile: 0.5
