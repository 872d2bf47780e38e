"""Runs the benchmarks and prints Markdown rows. docs/benchmarks.md holds the figures."""

import argparse
import sys
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import accuracy
import deconvolution
import everything
import forecasts
import linear
import networks
import sweeps

GROUPS = {
    "everything": lambda a: everything.main(a.device, a.photos, a.only),
    "linear": lambda a: linear.main(a.device),
    "deconvolution": lambda a: (deconvolution.main(a.device), deconvolution.memory(a.device)),
    "networks": lambda a: networks.main(a.device, a.photos),
    "sweeps": lambda a: sweeps.main(a.device),
    "killed": lambda a: sweeps.killed(a.device),
    "agreement": lambda a: (accuracy.synthetic(a.device), accuracy.deconvolution(a.device)),
    "real-data": lambda a: accuracy.real_data(a.device, a.photos),
    "forecasts": lambda a: forecasts.main(a.photos),
    "restoring": lambda a: accuracy.restoring(a.device, a.photos, a.test_photos, a.model),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; all if none")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--photos", type=lambda text: Path(text).resolve(), help="grey pictures of one size"
    )
    parser.add_argument(
        "--test-photos", type=lambda text: Path(text).resolve(), help="for `restoring`"
    )
    parser.add_argument("--model", default="linear", help="for `restoring`")
    parser.add_argument("--only", default="", help="for `everything`: cases that contain this")
    arguments = parser.parse_args()
    for group in arguments.groups or GROUPS:
        print(f"\n## {group}", flush=True)
        if arguments.photos is None and group in (
            "everything",
            "networks",
            "real-data",
            "forecasts",
            "restoring",
        ):
            print("skipped: it needs --photos")
        else:
            GROUPS[group](arguments)
