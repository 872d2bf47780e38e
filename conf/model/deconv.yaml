# @package _global_
defaults:
  - override /data: conv
model:
  _target_: denoisers.models.deconv.Deconv
  solver: gd
  lam: null # 0.01 on data=conv, auto on files; where gd starts
  lr: auto
  per_frequency: true # gd learns λ(ω), not one number
  patch: 64
