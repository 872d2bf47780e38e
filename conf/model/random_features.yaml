defaults: [linear]
_target_: denoisers.models.linear.RandomFeatures
width: 512
activation: relu
lam: auto
