import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skimage.data

import denoisers


def test_a_sweep_over_two_keys(train):
    folder = (
        train("-m data.n=64 model.solver=exact data.alpha=0.5,1,4,8,16,32,64 data.sigma=0.5,1")
        / "report"
    )
    assert {path.name for path in folder.iterdir()} == {
        "index.html",
        "results.csv",
        "fits.csv",
        "curves.png",
        "curves.pdf",
        "excess.png",
        "excess.pdf",
        "heat_map.png",
        "heat_map.pdf",
    }
    fits = pd.read_csv(folder / "fits.csv")
    assert fits["b"].tolist() == pytest.approx([1.1, 1.1], abs=0.2)
    assert fits["floor"].tolist() == pytest.approx([0.2, 0.5], rel=0.03)
    page = (folder / "index.html").read_text()
    assert page.count('src="data:image/png') == 3
    assert "data.n =</span> 64" in page and "data.sigma =</span>" not in page


def test_settings_that_follow_the_model_are_not_swept(train):
    folder = train("-m data.n=16 model=linear,mlp trainer.max_epochs=1 data.alpha=2,4")
    assert list(pd.read_csv(folder / "report/results.csv"))[:3] == ["data.alpha", "model", "seed"]


@pytest.mark.parametrize(
    ("title", "separator", "point"), [("", ",", "."), ("My runs\n\n", ";", ",")]
)
def test_another_tools_csv_and_its_text_stays_text(command, title, separator, point):
    names = ["=1+1", "<b>$x$</b>"]
    rows = [
        [name, str(2**k), f"{0.1 + 2 ** (-k / 2):.6f}".replace(".", point)]
        for name in names
        for k in range(3, 11)
    ]
    Path("runs.csv").write_text(
        title + "\n".join(map(separator.join, [["Method", "Train_Size", "MSE"], *rows]))
    )
    assert command("report runs.csv").count("exponent 0.5 ") == 2
    assert "<b>" not in Path("runs-report/index.html").read_text()
    assert set(pd.read_csv("runs-report/results.csv")["Method"]) == {"'=1+1", names[1]}


def test_a_numeric_setting_in_a_csv_is_not_pooled(command):
    rows = [f"{2**k},{b},{0.1 + 2 ** (-k * b)},{k + b}" for b in (0.3, 0.6) for k in range(3, 11)]
    Path("runs.csv").write_text("\n".join(["n,sigma,error,seconds", *rows]))
    printed = command("report runs.csv")
    assert "sigma=0.3, against N: exponent 0.3 " in printed and "exponent 0.6 " in printed


def test_unclear_columns_and_empty_folders_are_named(command):
    Path("runs.csv").write_text("n,loss,mse\n1,2,3\n")
    for source, message in (("runs.csv", "--y"), (".", "no finished run"), ("absent", "absent")):
        with pytest.raises(SystemExit, match=message):
            command(f"report {source}")
    assert "no fit" in command("report runs.csv --y mse")


def test_whatever_differs_between_rows_is_a_column(train):
    for settings in ("model=linear data.sigma=0.5", "model=pca data.sigma=0.1"):
        train(f"-m data.n=8 model.solver=exact data.alpha=2,4 {settings}", "sweep")
    table = pd.read_csv("sweep/report/results.csv")
    assert set(zip(table["model"], table["data.sigma"], strict=True)) == {
        ("linear", 0.5),
        ("pca", 0.1),
    }
    assert "model=pca, data.sigma=0.1" in Path("sweep/report/index.html").read_text()


def test_a_sweep_over_classes_keeps_every_row(train):
    Path("two_sources.py").write_text(
        "from denoisers.data.synthetic import Subspace\nclass Same(Subspace): ...\n"
    )
    classes = "denoisers.data.synthetic.Subspace,two_sources.Same"
    folder = train(f"-m data.n=8 model.solver=exact data._target_={classes}")
    table = pd.read_csv(folder / "report/results.csv")
    assert list(table)[:2] == ["data._target_", "seed"] and len(table) == 2


def test_a_sweep_of_the_first_release_is_reported(command):
    shutil.copytree(Path(__file__).parents[2] / "format1/sweep", "sweep")
    assert "missing" not in command("report sweep")
    assert pd.read_csv("sweep/report/results.csv")["data.alpha"].tolist() == [2, 4]


def test_a_report_replaces_only_a_report(command):
    Path("runs-report").mkdir()
    Path("runs-report/results.csv").write_text("mine")
    Path("runs.csv").write_text("n,width,mse\n1,1,4\n2,1,3\n1,2,2\n2,2,1\n")
    with pytest.raises(SystemExit, match=r"results\.csv"):
        command("report runs.csv")
    assert [path.read_text() for path in Path("runs-report").iterdir()] == ["mine"]
    Path("runs-report/results.csv").unlink()
    command("report runs.csv")
    assert Path("runs-report/heat_map.png").exists()
    Path("runs.csv").write_text("n,mse\n1,4\n2,3\n")
    command("report runs.csv")
    assert not Path("runs-report/heat_map.png").exists()


def test_the_exponents_of_the_estimators_hold_the_truth(train):
    fits = pd.read_csv(train("experiment=estimators_alpha") / "report/fits.csv").dropna()
    assert len(fits) == 3 and ((fits["b_low"] < 1) & (fits["b_high"] > 1)).all()
    assert fits.set_index("series").loc["model=pca", "b"] == pytest.approx(1, abs=0.05)
    assert (fits["b_high"] - fits["b_low"]).max() < 0.12
    # The ridgeless excess is 0.2·n/(N − n).
    slope = np.log2((12800 - 400) / (6400 - 400))
    assert fits.set_index("series").loc["model=ridge", "theory_slope"] == pytest.approx(slope)


def test_a_fixed_penalty_has_a_floor_of_its_own(train):
    curve = "+curve={lam:0.5,samples:[128,256,512,1024,2048,4096,8192,16384]}"
    folder = train(f"-m data.n=64 '{curve}' seed=0,1,2")
    gain = 1 / (1.25 + 0.5)
    limit = (1 - gain) ** 2 + 0.25 * gain**2
    assert pd.read_csv(folder / "report/fits.csv")["floor"][0] == pytest.approx(limit, rel=0.02)


def test_fits_made_in_python_are_reported_and_none_is_dropped(command):
    picture = skimage.data.camera()
    for name, part in {"small": picture[:64], "large": picture[:128]}.items():
        denoisers.fit(part, 0.1, model="linear", solver="exact", patch=4, output=f"fits/{name}")
    command("report fits")
    table = pd.read_csv("fits/report/results.csv")
    assert list(table)[:2] == ["data.samples", "seed"] and set(table["folder"]) == {
        "small",
        "large",
    }
    denoisers.fit(picture[-64:], 0.1, model="linear", solver="exact", patch=4, output="fits/other")
    command("report fits")
    assert pd.read_csv("fits/report/results.csv")["test_risk"].nunique() == 3
