solver: gd
lr: auto
optimizer: null # AdamW
weight_decay: 0
batch_size: 256
steps: 3000
epoch_steps: 100
compile: false
