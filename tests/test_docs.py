"""Each page's examples run in order, beside the demonstration files; long ones are cut short."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
import typer
from nbclient import NotebookClient

from denoisers.cli import commands, launch

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"```(\w+)\n(.*?)```", re.DOTALL)
# A command that holds the first text gets the second as more arguments.
SHORTER = {
    "experiment=klug_heckel": "data.n=16 seed=0",
    "experiment=joint_unet": "model.steps=2 model.width=6 data.images=2 seed=0",
    "experiment=training_images": "model=linear data.images=2",
    "cluster=": "data.n=16 data.alpha=2 seed=0",
    "model=mlp": "model.steps=4",
    "model=random_features": "theory=false",
    "model=unet data.path": "model.steps=4 model.depth=1 theory=false",
    "--model unet": "--set model.width=4 --set model.depth=1 --set model.batch_size=2",
    "benchmarks/run.py": "--quick",
}
# These make the environment that the tests run in, or start a server.
NOT_RUN = ("make ", "source ", "pip install ", "tensorboard ")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "demo"
    subprocess.run([sys.executable, ROOT / "examples/demo_files.py", folder], check=True)
    return folder


def call(line, monkeypatch):
    line = line.replace("python train.py", "denoisers-train")
    line = line.replace("cluster=slurm", "hydra/launcher=submitit_local")
    more = [extra for text, extra in SHORTER.items() if text in line]
    program, *words = shlex.split(line, comments=True) + " ".join(more).split()
    monkeypatch.setattr(sys, "argv", [program, *words])
    if program == "cd":
        monkeypatch.chdir(*words)
    elif "trainer=ddp" in words:
        subprocess.run([sys.executable, ROOT / "train.py", *words], check=True)
    elif program == "python":
        monkeypatch.setattr(sys, "argv", words)
        monkeypatch.syspath_prepend((ROOT / words[0]).parent)
        runpy.run_path(str(ROOT / words[0]), run_name="__main__")
    else:
        {"denoisers": commands, "denoisers-train": launch}[program].main()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, demo, monkeypatch, capsys):
    shutil.copytree(demo, ".", dirs_exist_ok=True)
    monkeypatch.setattr("denoisers.models.unet.USUAL_WORK", 0.1)
    names, blocks = {}, BLOCK.findall(page.read_text(encoding="utf-8"))
    for language, code in blocks:
        if named := re.match(r"# (\S+\.(py|yaml))\n", code):
            Path(named[1]).parent.mkdir(exist_ok=True)
            Path(named[1]).write_text(code)
            monkeypatch.syspath_prepend(Path.cwd())
        elif language == "python":
            exec(code, names)
        elif language == "bash":
            for line in code.splitlines():
                if not line.startswith(NOT_RUN):
                    call(line, monkeypatch)
        else:
            assert language == "text", "only printed output may go untried"
    assert capsys.readouterr().out or all(language == "text" for language, _ in blocks)


def test_the_command_reference_has_every_option():
    page = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    for name, command in typer.main.get_command(commands.app).commands.items():
        shared, own = (
            page.split(f"## {heading}\n")[1].split("\n## ")[0]
            for heading in ("Shared options", f"`denoisers {name}`")
        )
        options = {each for param in command.params for each in param.opts if each[0] == "-"}
        assert options <= set(re.findall(r"--[\w-]+", shared + own)), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_notebook_runs_and_shows_its_figures_and_progress():
    notebook = nbformat.read(ROOT / "examples/scaling.ipynb", as_version=4)
    # However fast the machine is, the fit is then long enough to show its progress.
    hurry = "import denoisers.io.progress as p; p._SECONDS_BETWEEN_DRAWS = 0.01"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(hurry))
    NotebookClient(notebook, timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.get("data", {}) for output in outputs]
    assert sum("image/png" in each for each in shown) == 4
    assert any("3000/3000" in each.get("text/plain", "") for each in shown)
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
