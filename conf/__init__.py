"""Hydra configs, installed as `denoisers.conf`."""
