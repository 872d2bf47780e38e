import itertools
import json
import subprocess
import sys

import numpy as np
import pytest

import theory

SGD = "theory --alpha 2 --n 400 --batch-size 100 --epochs 20 --json"


@pytest.mark.parametrize(
    ("options", "simulated"),
    [
        ("--lr 0.1", [0.2734, 0.2714, 0.3034, 0.3790]),
        ("--lr 0.1 --batches independent", [0.3080, 0.2880, 0.3125, 0.3872]),
        ("--lr 0.03 --momentum 0.8", [0.3407, 0.3063, 0.3238, 0.3907]),
    ],
)
def test_curve_by_epoch(command, options, simulated):
    answer = json.loads(command(f"{SGD} {options}"))
    curve = np.array(answer["epoch_risk"])
    assert answer["batches_per_epoch"] == 8
    assert curve[[1, 2, 5, 20]] == pytest.approx(simulated, abs=2e-4)
    assert (answer["best_epoch"], answer["best_epoch_risk"]) == (curve.argmin(), curve.min())
    assert answer["pca_epoch_risk"][0] == pytest.approx(answer["pca_risk"], rel=1e-3)


def test_advised_rates_do_what_they_say(command):
    start = f"{SGD} --schedule cosine --momentum 0.5"
    advice = json.loads(command(start))
    followed = json.loads(command(f"{start} --lr {advice['best_lr']}"))
    assert followed["epoch_risk"][-1] == pytest.approx(advice["best_lr_risk"])
    assert advice["best_lr_risk"] < 0.9 * advice["epoch_risk"][-1]
    assert advice["lr"] < advice["largest_stable_lr"] / 2
    with pytest.raises(SystemExit, match="--lr must be below"):
        command(f"{start} --lr {1.01 * advice['largest_stable_lr']}")


def test_fresh_noise_and_schedule_reach_the_theory(command):
    options = "--exponent 1 --lr 0.002 --lam 0.01 --schedule linear --redraw-noise"
    answer = json.loads(command(f"{SGD} {options}"))
    plan = theory.Plan(theory.rates(0.002, "linear", 160), 8, lam=0.01, fresh_noise=True)
    spectrum = theory.Spectrum.of_power_law(400, 1, 0.5)
    expected = theory.training_curve(spectrum, 2, plan, np.arange(0, 161, 8), sigma=0.5)
    assert answer["epoch_risk"] == pytest.approx(expected)


def test_table_has_a_column_for_each_alpha(command):
    lines = command("theory --alpha 0.5,2 --batch-size 32 --epochs 5").splitlines()
    rows = {line.split()[0]: line.split()[1:] for line in lines}
    assert rows["batches_per_epoch"] == ["8", "32"]
    assert len(rows["epoch_risk[5]"]) == len(rows["best_lr"]) == 2


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--delta 2 --batch-size 8", "--batch-size has no effect with --delta"),
        ("--delta 2 --lr 0.1", "--lr has no effect with --delta"),
        ("--exponent 1 --beta 2", "--beta has no effect with --exponent"),
        ("--ar 0.5", "--ar has no effect without --delta"),
        ("--n 64", "--n has no effect without --exponent or --batch-size"),
        ("--batches independent", "--batches has no effect without --batch-size"),
        ("--redraw-noise --sigma 0", "--redraw-noise has no effect when --sigma is 0"),
        ("--steps 10 --momentum 0.5", "--steps is for plain descent"),
        ("--batch-size 0", "--batch-size must be"),
        ("--momentum 1", "--momentum must be"),
        ("--epochs 0", "--epochs must be"),
        ("--schedule step", "--schedule must be one of constant, linear, cosine"),
        ("--batch-size 8 --batches sorted", "--batches must be"),
        ("--batch-size 1 --epochs 100000", "102,400,000 steps"),
    ],
)
def test_options_that_cannot_act_are_refused(command, options, reason):
    with pytest.raises(SystemExit, match=reason):
        command(f"theory {options}")


def test_torch_is_not_imported():
    program = (
        "import sys; from denoisers.cli.commands import main; "
        f"sys.argv[1:] = {SGD.split()}; main(); assert 'torch' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert "best_lr" in json.loads(done.stdout)


@pytest.mark.parametrize("options", ["--target-sigma 0.4", "--exponent 1.5 --n 40", "--beta 1"])
def test_an_alpha_gives_the_same_among_others_as_alone(command, options):
    together = json.loads(command(f"theory --alpha 0.2,1.3,60 --lam 0.01,auto {options} --json"))
    for index, (alpha, lam) in enumerate(itertools.product((0.2, 1.3, 60), (0.01, "auto"))):
        alone = json.loads(command(f"theory --alpha {alpha} --lam {lam} {options} --json"))
        del alone["best_stop"]  # where the curve is flat, rounding chooses it
        assert {key: together[key][index] for key in alone} == pytest.approx(alone, rel=1e-5)
