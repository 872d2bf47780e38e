# @package _global_
# A Slurm array with a task for each point. Needs the `slurm` extra.
defaults:
  - override /hydra/launcher: submitit_slurm
hydra:
  launcher:
    timeout_min: 60
    cpus_per_task: 1
    array_parallelism: 64
    setup:
      - export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
