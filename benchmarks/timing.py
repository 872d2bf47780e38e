"""What every benchmark shares: a timer, a process runner and a table row."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[1]
TRAIN = [sys.executable, str(ROOT / "train.py")]
CLI = [sys.executable, "-m", "denoisers.cli"]


def timed(call, repeats=3):
    """The least time of a few calls, in seconds, and the last result."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        best = min(best, time.perf_counter() - start)
    return best, result


def process(command, repeats=1):
    """The least seconds and the peak GB of a command, each time in a new empty folder."""
    # A child inherits its parent's peak memory, so a small go-between starts it.
    probe = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(
                [sys.executable, "-c", probe, *map(str, command)],
                cwd=folder,
                env=os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path[1:]])},
                capture_output=True,
                text=True,
            )
        if done.returncode:
            raise RuntimeError(done.stderr[-2000:])
        runs.append(tuple(map(float, done.stdout.split())))
    seconds, kilobytes = min(runs)
    return seconds, kilobytes * 1024 / 1e9


def row(case, ours, peer=None, theirs=None, note=""):
    against = f"{peer} | {theirs:.3g} s | {theirs / ours:.3g}x" if peer else " | | "
    print(f"| {case} | {ours:.3g} s | {against} | {note} |", flush=True)
