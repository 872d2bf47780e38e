# @package _global_
# The same estimators against β, at α = 2.
data: {n: 480}
curve:
  estimators: [ridge, early_stop, pca]
  lam: 0
  samples: [960]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.beta: 1,1.5,2,3,4,6,8,12,16,24
      seed: range(5)
