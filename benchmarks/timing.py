"""What every benchmark shares: one timer for all sides, and Markdown rows."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[1]
FEWEST_ROUNDS, MOST_ROUNDS, ENOUGH_SECONDS = 2, 25, 2.5


@dataclass
class Mode:
    """`quick` shrinks every case to a check that it runs; `cpu_time` suits a busy machine."""

    quick: bool = False
    cpu_time: bool = False


MODE = Mode()


class Seconds(float):
    """A time that a call measured itself, since its work was done in another process."""


@dataclass(frozen=True)
class Timing:
    """A call's least time and last result. `estimated` marks a time scaled from a shorter run."""

    seconds: float
    result: object = None
    estimated: bool = False

    def times(self, factor):
        return Timing(self.seconds * factor, self.result, True)

    def __add__(self, other):
        return Timing(self.seconds + other.seconds, self.result, self.estimated or other.estimated)

    def __str__(self):
        shown = f"{self.seconds:,.0f} s" if self.seconds >= 100 else f"{self.seconds:.3g} s"
        shown = f"{self.seconds * 1000:.3g} ms" if self.seconds < 0.1 else shown
        return shown + " (extrapolated)" * self.estimated


def sized(full, quick):
    return quick if MODE.quick else full


def clock():
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    if MODE.cpu_time:
        return time.process_time() + os.times().children_user + os.times().children_system
    return time.perf_counter()


def once(call):
    start = clock()
    result = call()
    return Timing(result if isinstance(result, Seconds) else clock() - start, result)


def race(*calls, fewest=FEWEST_ROUNDS):
    """A `Timing` for each call. All are warmed up once, and then take turns for the same rounds."""
    rounds = [[once(call) for call in calls]]
    if not MODE.quick:
        rounds, spent = [], 0
        while len(rounds) < fewest or (spent < ENOUGH_SECONDS and len(rounds) < MOST_ROUNDS):
            rounds.append([once(call) for call in calls])
            spent += sum(timing.seconds for timing in rounds[-1])
    return [min(side, key=lambda timing: timing.seconds) for side in zip(*rounds, strict=True)]


def environment(checkout=ROOT):
    return os.environ | {"PYTHONPATH": str(checkout)}


def process(command, checkout=ROOT, status=0):
    """Runs a command in a new, empty folder, and requires this exit status."""
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            list(map(str, command)), cwd=folder, env=environment(checkout), capture_output=True
        )
    if done.returncode != status:
        raise RuntimeError(done.stderr.decode()[-2000:])


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def against(ours, peer):
    """The peer's time, and how many times as long as ours it is."""
    ratio = peer.seconds / ours.seconds
    return f"{peer}, **{ratio:,.{max(0, 3 - len(str(int(ratio))))}f}x**"


def near(ours, least, what="the arithmetic"):
    """A physical limit, in seconds, and how many times as long we take."""
    return f"{what}: {Timing(least)}; ours is {ours.seconds / least:.1f}x that"


def peers_header():
    header("case", "ours", "ours, bare", "plain peer", "expert's script", "check", "limit")


def peers_row(case, full, bare, plain, expert, check="", limit=""):
    """Peers make no prediction or log, so the ratios are to our bare time."""
    row(case, full, bare, against(bare, plain), against(bare, expert), check, limit)
