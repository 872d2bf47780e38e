defaults: [linear]
_target_: denoisers.models.random_features.RandomFeatures
width: 512
activation: relu
lam: auto
