# @package _global_
# Their figure 3: the same with Gaussian innovations.
defaults: [deconv_ar_sign]
data: {innovations: gaussian}
