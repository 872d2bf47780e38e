_target_: denoisers.data.synthetic.Subspace
n: 512
alpha: 2
samples: null # N, in place of alpha
beta: 4
d: null # in place of beta
sigma: 0.5
redraw_noise: false
