# @package _global_
# PSNR against the number of training images. Give data.path, a folder of 160 or more.
defaults:
  - override /data: files
data: {sigma: 25/255}
report: {metric: image_psnr}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: linear,unet
      data.images: 1,3,10,32,128
