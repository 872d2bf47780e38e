# @package _global_
# Ridge deconvolution of white signals, at the size of Sahraee-Ardakan et al.'s figure 1.
defaults:
  - override /model: deconv
model: {solver: exact}
data: {ny: 500, length: 256, kernel_width: 32, signal_var: 0.004, sigma: 1, samples: 1}
checkpoint: false
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.delta: 0.25,0.4,0.6,0.8,0.9,1,1.1,1.25,1.6,2,3,5
      model.lam: 0.001,0.03,1
