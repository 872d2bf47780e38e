# @package _global_
# Descent, converged and stopped early, and PCA, against α.
data: {n: 400}
curve:
  estimators: [ridge, early_stop, pca]
  lam: 0
  samples: [50, 100, 150, 200, 260, 320, 360, 440, 500, 600, 800, 1200, 1600, 3200, 6400, 12800]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(5)
