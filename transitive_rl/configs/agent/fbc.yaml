# @package _global_
# Cloning with the flow policy (GCFBC).
defaults: [bc, _self_]

agent: {name: fbc, label: FBC}
policy: {kind: rejection}
