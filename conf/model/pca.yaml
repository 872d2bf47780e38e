defaults: [linear]
_target_: denoisers.models.linear.Pca
