defaults: [training/stochastic@_here_]
_target_: denoisers.models.networks.Relu
start: pca
