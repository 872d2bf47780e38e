defaults:
  - training/stochastic@_here_
  - override /data: files
_target_: denoisers.models.networks.DnCnn
width: 32
depth: 8
batch_norm: false
patch: 36
batch_size: 16
steps: 8000
epoch_steps: 400
