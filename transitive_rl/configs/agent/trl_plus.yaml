name: trl_plus
label: TRL+
implementation: transitive_rl.agents.trl_plus:TRLPlus
expectile: 0.7
split: log
goals: {future: 0.7, random: 0.3}
