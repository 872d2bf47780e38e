# @package _global_
# The joint law of the U-Net in width and training images. Give data.path, a folder of 40 or more.
defaults:
  - override /model: unet
model: {depth: 2, batch_size: 8, steps: 500}
data: {sigma: 25/255, patch: 32}
checkpoint: false
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.width: 6,10,16,24
      data.images: 1,2,4,8,32
      seed: 0,1,2
