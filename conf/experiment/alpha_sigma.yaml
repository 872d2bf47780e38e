# @package _global_
# Test risk over α and σ.
model: {solver: exact, lam: 1e-4}
data: {n: 480}
checkpoint: false
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.alpha: 0.125,0.25,0.4,0.6,0.8,1,1.25,1.6,2.5,4,8
      data.sigma: 0.03,0.06,0.125,0.25,0.5,1,2,4
