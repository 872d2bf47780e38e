"""`denoisers-train`, and train.py: Hydra's entry point."""

import os
import re
import sys
from pathlib import Path

import hydra
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from denoisers.errors import UserError
from denoisers.job import job
from denoisers.presets import CONF
from denoisers.startup import import_from_working_folder, one_line_errors
from denoisers.sweep import point_name


def _arguments(given: list[str]) -> list[str]:
    # Any Trainer argument may be set, listed in our YAML or not.
    arguments = [re.sub(r"^\+?trainer\.", "++trainer.", argument) for argument in given]
    if any(argument.startswith(("-cd", "--config-dir")) for argument in arguments):
        return arguments
    own = [
        folder for folder in (Path.cwd(), Path.cwd() / "conf") if folder.resolve() != CONF.resolve()
    ]
    found = [
        folder
        for folder in own
        if any(
            next((folder / group).glob("*.yaml"), None)
            for group in ("model", "data", "trainer", "experiment", "cluster")
        )
    ]
    return [f"--config-dir={found[0]}", *arguments] if found else arguments


def _one_line(error: Exception) -> str:
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return f"{group} must be one of {', '.join(error.options)}; got {name!r}"
    if unknown := re.match(r"Could not override '(.+?)'\.\nTo append", str(error)):
        return f"{unknown[1]} is not a setting of this model or data; see --help, or --cfg job"
    return " ".join(
        line.strip() for line in str(error).splitlines()[:2] if not line.startswith("See http")
    )


def main() -> None:
    import_from_working_folder()
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, where it would print a traceback
    OmegaConf.register_new_resolver("point_name", point_name, replace=True)
    sys.argv[1:] = _arguments(sys.argv[1:])
    with one_line_errors():
        try:
            hydra.main(str(CONF), "config", version_base="1.3")(job)()
        except (HydraException, OmegaConfBaseException) as error:
            raise UserError(_one_line(error)) from error


if __name__ == "__main__":
    main()
