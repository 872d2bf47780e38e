"""What this machine cannot beat: its best rate of arithmetic, and the time of an import."""

import sys
from functools import cache

import torch
from timing import process, race, sized

from denoisers.linalg.gram import product


@cache
def _rate(dtype, device):
    side = sized(768, 32)
    a = torch.randn(side, side, device=device).to(dtype)
    return 2 * side**3 / min(each.seconds for each in race(lambda: a @ a, lambda: product(a, a)))


def arithmetic(flops, device, dtype=torch.float64):
    """The seconds that so many FLOPs take at the rate of a large matrix product."""
    return flops / _rate(dtype, device)


@cache
def eigenbasis(n, device):
    """The seconds of one eigendecomposition, which tuning a penalty needs."""
    a = torch.randn(n, n, dtype=torch.float64, device=device)
    return race(lambda: torch.linalg.eigh(a))[0].seconds


@cache
def importing(modules):
    """The seconds of a process that only imports these, with every short cut that we take."""
    program = f"import gc, os; gc.disable(); import {modules}; os._exit(0)"
    return race(lambda: process([sys.executable, "-c", program]))[0].seconds
