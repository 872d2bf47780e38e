_target_: denoisers.data.synthetic.PowerLaw
n: 512
alpha: 2
samples: null
exponent: 1
sigma: 0.5
redraw_noise: false
