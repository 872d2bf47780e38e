# @package _global_
# The CGMT value against the exact training objective.
model: {solver: exact}
data: {n: 400}
checkpoint: false
report: {metric: objective}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.alpha: 0.125,0.25,0.5,0.75,1,1.25,1.5,2,3,4,8
      model.lam: 0.01,0.1,1
      seed: 0,1,2
