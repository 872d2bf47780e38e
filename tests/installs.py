"""`make lowest` and `make installs`: installs the package in scratch venvs, and tries its commands.

`lowest` has the lower bounds in pyproject.toml. It takes torch, pytest and the indirect
dependencies from the running Python: their newest versions are what a user would get. `wheel` and
`git` install the last commit and every dependency, outside the checkout.
"""

import re
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import venv
from importlib.metadata import version
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import skimage.data

ROOT = Path(__file__).resolve().parents[1]
TESTS = ROOT / "tests/denoisers"
MISTAKE = "denoisers apply"  # it must be told which argument is missing
COMMANDS = [
    "denoisers --help",
    "denoisers apply --help",
    MISTAKE,
    "denoisers theory --alpha 2",
    "denoisers-train --help",
    "denoisers-train data.n=16 trainer.max_epochs=3 hydra.run.dir=run",
    "denoisers-train model=mlp data.n=16 model.steps=20",
    "denoisers restore noisy.png restored.png --steps 5",
    "tensorboard --inspect --logdir run",
]
WITH_EXTRAS = [
    "denoisers-train -m cluster=local data.n=16 data.alpha=2,4 data.sigma=0.5,1",
    f"python -m pytest -q --disable-warnings {TESTS}/io {TESTS}/report",
]


class Environment:
    def __init__(self, folder):
        venv.create(folder, with_pip=True)
        paths = sysconfig.get_paths("venv", {"base": folder})
        self.programs, self.packages = Path(paths["scripts"]), Path(paths["purelib"])
        # An old setuptools, as venv brings, would hide a need for pkg_resources.
        self.pip("install", "--upgrade", "setuptools")

    def pip(self, *arguments):
        subprocess.run([self.programs / "python", "-Im", "pip", "--quiet", *arguments], check=True)

    def try_commands(self, commands):
        noise = np.random.default_rng(0).normal(0, 20, (128, 128))
        noisy = (skimage.data.camera()[::4, ::4] + noise).clip(0, 255).astype(np.uint8)
        with tempfile.TemporaryDirectory() as folder:
            iio.imwrite(Path(folder, "noisy.png"), noisy)
            for command in commands:
                print(command, flush=True)
                program, *arguments = command.split()
                words = [self.programs / program, *arguments]
                done = subprocess.run(words, cwd=folder, capture_output=True)
                if b"Missing" not in done.stderr if command == MISTAKE else done.returncode:
                    sys.exit((done.stdout + done.stderr).decode(errors="replace")[-4000:])
            assert iio.imread(Path(folder, "restored.png")).shape == noisy.shape


def lowest(folder):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [name for names in project["optional-dependencies"].values() for name in names]
    bounds = (re.match(r"([\w-]+)>=([\d.]+)", name) for name in project["dependencies"] + extras)
    pins = [f"{bound[1]}=={bound[2]}" for bound in bounds if bound and bound[1] != "torch"]
    scratch = Environment(folder)
    (scratch.packages / "outer.pth").write_text(sysconfig.get_path("purelib"))
    scratch.pip("install", "--no-warn-conflicts", "--only-binary=numpy,scipy,pandas", *pins, ROOT)
    scratch.try_commands(COMMANDS + WITH_EXTRAS)
    print("works with", *pins)


def afresh(kind):
    with tempfile.TemporaryDirectory() as folder:
        scratch, package = Environment(Path(folder, "venv")), f"git+{ROOT.as_uri()}"
        if kind == "wheel":
            scratch.pip("wheel", "--no-deps", "--wheel-dir", folder, package)
            (package,) = Path(folder).glob("*.whl")
        scratch.pip("install", "--no-compile", f"torch=={version('torch').partition('+')[0]}")
        scratch.pip("install", "--no-compile", package)
        scratch.try_commands(COMMANDS)
    print(f"works from {package}")


if sys.argv[1] == "lowest":
    lowest(Path(sys.argv[2]).resolve())
else:
    for kind in sys.argv[1:]:
        afresh(kind)
