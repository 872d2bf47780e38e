# @package _global_
# Near λ = 0, the training objective leaves zero at α = 1.
model: {solver: exact, lam: 1e-8}
data: {n: 400}
checkpoint: false
report: {metric: objective}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.alpha: 0.5,0.6,0.7,0.8,0.9,0.95,1,1.05,1.1,1.2,1.35,1.5,1.75,2,2.5,3
      seed: 0,1,2
