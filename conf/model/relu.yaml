defaults: [training/stochastic@_here_]
_target_: denoisers.models.relu.Relu
start: pca
