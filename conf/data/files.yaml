_target_: denoisers.data.files.Files
path: ???
test_path: null # otherwise test_fraction of path is held out
test_fraction: 0.2
noisy_path: null # real noisy partners of the files in path
kernel: null # a PSF, for model=deconv
axes: null
patch: ${oc.select:model.patch,auto}
stride: null # the patch's side
sigma: 0.1
photons: null # Poisson noise in place of Gaussian: the mean count at a value of 1
alpha: null # with samples null too, every patch is used
samples: null
images: null
redraw_noise: false
