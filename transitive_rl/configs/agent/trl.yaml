name: trl
label: TRL
implementation: transitive_rl.agents.trl:TRL
expectile: 0.7
