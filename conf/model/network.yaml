# Your own nn.Module: see docs/extending.md.
defaults: [training/stochastic@_here_]
_target_: denoisers.models.network.Network
network: ???
reach: null
