"""Runs the benchmarks and prints Markdown tables. docs/benchmarks.md holds the figures."""

import argparse
import sys
import time
from pathlib import Path
from pkgutil import resolve_name

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

from timing import MODE

# Each group's function, and the arguments that it takes.
GROUPS = {
    "linear": "linear:main device only",
    "minibatch": "minibatch:main device only",
    "networks": "networks:main device only",
    "applying": "applying:main",
    "deconvolution": "deconvolution:main device only",
    "vamp": "vamp:main device only",
    "deblurring": "deblurring:main photos test_photos kernels prior only",
    "sweeps": "sweeps:main device only",
    "parts": "parts:main device",
    "released": "released:main released photos only",
    "theory": "theory_command:main only",
    "theory-cost": "training_theory:cost",
    "agreement": "accuracy:agreement device",
    "training-theory": "training_theory:accuracy device",
    "samplewise": "samplewise:main device photos released",
    "real-data": "accuracy:real_data device photos",
    "forecasts": "forecasts:main unseen",
    "laws": "laws:main",
    "restoring": "accuracy:restoring device photos test_photos model",
    "killed": "killed:main device only",
    "tenfold": "tenfold:main only",
    "limits": "tenfold:limits only",
}


def folder(text):
    if not (path := Path(text).resolve()).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return path


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; all if none")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--quick", action="store_true", help="tiny sizes, only to check that a group runs")
    add("--cpu-time", action="store_true", help="for a busy machine; use it with one thread")
    add("--photos", type=folder, help="8-bit grey pictures to train on")
    add("--test-photos", type=folder, help="8-bit grey pictures to test on")
    add("--unseen", type=folder, action="append", default=[], help="more pictures for `forecasts`")
    add("--model", default="linear", help="for `restoring`")
    add("--kernels", type=folder, help="for `deblurring`: PSFs as .npy files")
    add("--prior", default="", help="for `deblurring`: a checkpoint, in place of training one")
    add("--released", type=folder, help="an earlier version's checkout")
    add("--only", action="append", default=[], help="cases or parts that hold this text")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - GROUPS.keys():
        parser.error(f"no such group: {', '.join(sorted(unknown))}")
    return arguments


if __name__ == "__main__":
    arguments = parse()
    MODE.quick, MODE.cpu_time = arguments.quick, arguments.cpu_time
    for group in arguments.groups or GROUPS:
        (target, *names), start = GROUPS[group].split(), time.perf_counter()
        print(f"\n## {group}", flush=True)
        if missing := [name for name in names if getattr(arguments, name) is None]:
            print(f"skipped: it needs --{missing[0].replace('_', '-')}")
            continue
        resolve_name(target)(*(getattr(arguments, name) for name in names))
        print(f"{group} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
