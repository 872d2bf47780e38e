"""A sweep's own files: its plan, and the status of each point. Files work under any launcher."""

import json
from pathlib import Path
from typing import Any, Literal, NamedTuple

from denoisers.io.run_folder import require_unused
from denoisers.io.storage import to_json, write_text

REPORT_FILES = [
    "index.html", "results.csv", "fits.csv", "curves.png", "curves.pdf", "heat_map.png",
    "heat_map.pdf", "excess.png", "excess.pdf", "budgets.png", "budgets.pdf", "joint.json",
]  # fmt: skip
PAGE_SIGNATURE = "Points are medians over seeds, and bars span"  # in every release's index.html
State = Literal["waiting", "running", "interrupted", "died", "done", "reused", "failed"]


class Status(NamedTuple):
    """`detail` is why a point failed, or the process that is running it."""

    state: State
    detail: str = ""

    @property
    def is_final(self) -> bool:
        return self.state in ("done", "reused", "failed")


def require_own_report(folder: Path) -> None:
    """Refuses a folder with files that a report would replace, unless they are a report's."""
    page = folder / "index.html"
    if not (page.is_file() and PAGE_SIGNATURE.encode() in page.read_bytes()):
        require_unused(folder, REPORT_FILES)


class SweepFolder:
    """Reads and writes `sweep.json` and `.status/` in `path`. Points go by Hydra's job numbers."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def plan(self) -> dict[str, Any]:
        """The last sweep's `points` and `report` settings; empty if no sweep of ours was here."""
        try:
            plan = json.loads((self.path / "sweep.json").read_text(encoding="utf-8"))
            return {"points": list(plan["points"]), "report": dict(plan["report"])}
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return {}

    def begin(self, points: list[str], report: dict[str, Any]) -> None:
        """Starts a sweep here, unless that would replace files that are not ours."""
        if not self.plan():
            require_unused(self.path, ["sweep.json", "multirun.yaml", ".status"])
        require_own_report(self.path / "report")
        self.path.mkdir(parents=True, exist_ok=True)
        write_text(self.path / "sweep.json", to_json({"points": points, "report": report}))
        (self.path / ".status").mkdir(exist_ok=True)
        for earlier in (self.path / ".status").iterdir():
            earlier.unlink()

    def status(self, point: int) -> Status:
        """The last status recorded for this point."""
        try:
            lines = (self.path / ".status" / str(point)).read_text(encoding="utf-8").splitlines()
            return Status(*lines[-1].split(": ", 1))  # type: ignore[arg-type]
        except (FileNotFoundError, IndexError):
            return Status("waiting")

    def record(self, point: int, status: Status) -> None:
        """Appends a line: quicker than replacing the file, and the next sweep clears it anyway."""
        with (self.path / ".status" / str(point)).open(
            "a", encoding="utf-8", errors="replace"
        ) as log:
            print(*": ".join(filter(None, status)).split(), file=log)

    def failures(self) -> list[str]:
        """Each planned point that has no result, and why."""
        return [
            f"{point}: {status.detail if status.is_final else 'it did not finish'}"
            for index, point in enumerate(self.plan().get("points", []))
            if (status := self.status(index)).state not in ("done", "reused")
        ]
