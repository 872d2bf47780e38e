_target_: denoisers.models.linear.Linear
solver: gd
lam: null # 0 on synthetic data, auto on files
lr: auto
batch_size: null # the full batch
optimizer: null # plain descent
