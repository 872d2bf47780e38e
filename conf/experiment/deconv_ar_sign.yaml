# @package _global_
# Their figure 2: AR(1) signals whose innovations are ±√0.1.
defaults: [deconv_white]
data: {ar: 0.9, signal_var: 0.526316, sigma: 0.316228, innovations: sign}
