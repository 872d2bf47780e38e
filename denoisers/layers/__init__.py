"""Plain nn.Modules and solvers, usable without Lightning or Hydra."""
