# @package _global_
# The joint law of random features in width and samples, beside their exact theory.
defaults:
  - override /model: random_features
model: {solver: exact}
data: {n: 32}
checkpoint: false
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.width: 48,96,192,384,768
      data.samples: 64,128,256,512,1024,2048
      seed: 0,1,2
