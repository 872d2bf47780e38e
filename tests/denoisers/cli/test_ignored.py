import pytest

import denoisers
from denoisers.cli.config import spelling

CURVE = "data.n=8 'curve={samples:[4,16]}'"


@pytest.mark.parametrize(
    "setting",
    [
        "model=pca",
        "model.lam=0.1",
        "model.solver=exact",
        "trainer.max_epochs=3",
        "trainer.gradient_clip_val=1",
        "trainer.precision=bf16-mixed",
        "data.alpha=3",
        "data.samples=9",
        "resume=earlier",
        "+curve.colour=1",
    ],
)
def test_what_cannot_act_on_a_curve_is_refused(train, setting):
    with pytest.raises(SystemExit, match=f"{setting.partition('=')[0].lstrip('+')} (has|is) no"):
        train(f"{CURVE} {setting}")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("+sigma=0.1", "sigma is not a setting"),
        ("+report.colour=red", "report has the settings"),
        ("report.metric=psnr", "report.metric has no effect"),
        ("cluster=local", "cluster has no effect"),
        ("hydra.sweep.dir=sweep", "hydra.sweep.dir has no effect"),
        ("'curve={lam:1}'", "curve.samples must be given"),
    ],
)
def test_what_a_run_would_ignore_is_refused(train, setting, message):
    with pytest.raises(SystemExit, match=message):
        train(f"data.n=8 {setting}")


def test_a_sweep_refuses_a_single_runs_folder(train, capsys):
    with pytest.raises(SystemExit):
        train("-m data.n=8 hydra.run.dir=here")
    assert "hydra.run.dir has no effect" in capsys.readouterr().err


def test_a_key_of_the_users_may_feed_others(train):
    run = train(f"{CURVE} +noise=0.2 'data.sigma=${{noise}}' trainer.enable_progress_bar=false")
    assert run["config"]["data"]["sigma"] == 0.2 and len(run["points"]) == 2


def test_names_are_spelled_as_config_keys():
    config = {"data": {"patch": 1, "samples": 1}, "model": {"patch": 1, "lam": 1}, "trainer": {}}
    names = ["patch", "lam", "samples", "model.patch", "seed"]
    plain, curve = spelling(config), spelling(config | {"curve": {"samples": [1]}})
    assert list(map(plain, names)) == ["data.patch", "model.lam", "data.samples", *names[3:]]
    assert list(map(curve, names[:3])) == ["data.patch", "curve.lam", "curve.samples"]


def test_beta_beside_d_must_agree_with_it(train):
    for beta in (2, 4):
        with pytest.raises(SystemExit, match=r"data.beta=\d has no effect beside data.d=3"):
            train(f"data.n=16 data.d=3 data.beta={beta}")
    with pytest.raises(ValueError, match="no effect beside"):
        denoisers.learning_curve([32], n=16, d=3, beta=4)
    assert train("data.n=16 data.d=8 data.beta=2 model.solver=exact")["n"] == 16
