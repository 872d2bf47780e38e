# @package _global_
# Where more features stop paying, with a small penalty and with a tuned one.
defaults:
  - override /model: random_features
model: {solver: exact}
data: {n: 128, alpha: 4}
checkpoint: false
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.width: 32,64,96,128,192,256,384,448,512,576,768,1024,1536,2048,3072
      model.lam: 0.001,auto
      seed: 0,1
