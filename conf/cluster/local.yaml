# @package _global_
# A process for each core, with one thread each. Needs the `joblib` extra.
defaults:
  - override /hydra/launcher: joblib
hydra:
  launcher:
    n_jobs: -1
