# Any other argument of Lightning's Trainer can be set as well.
max_epochs: auto # the model's own choice
accelerator: auto
devices: 1
num_nodes: 1
precision: auto # bf16-mixed where that is faster and loses nothing, else 32-true
enable_progress_bar: true
