# @package _global_
# The subspace experiment of Klug and Heckel, arXiv 2209.13435. Converged descent is ridge at λ = 0.
data: {d: 10, sigma: 0.05}
curve:
  estimators: [pca, ridge, oracle_stop]
  lam: 0
  max_steps: 5000
  samples: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.n: 100,1000
      seed: range(5)
