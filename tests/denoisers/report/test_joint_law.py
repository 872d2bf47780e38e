import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from denoisers.report.budgets import Cost, measured_cost
from denoisers.report.fits import NoFitError
from denoisers.report.joint_law import fit_joint_law

GRID = np.array(list(product(1e7 * 3.0 ** np.arange(5), 1e9 * 3.0 ** np.arange(5))))


def loss(sizes):
    return 1.7 + 400 * sizes[..., 0] ** -0.34 + 4000 * sizes[..., 1] ** -0.4


def test_a_known_law_is_recovered_whatever_two_runs_did():
    errors = loss(GRID)
    errors[[0, 17]] *= 1.5, 0.8
    law = fit_joint_law(GRID, errors)
    found = [each[0] for each in (law.floor, *law.coefficients, *law.exponents)]
    assert found == pytest.approx([1.7, 400, 4000, 0.34, 0.4], rel=1e-4)
    assert np.flatnonzero(law.outliers).tolist() == [0, 17]


@pytest.mark.parametrize("seeds", [1, 3])
def test_intervals_cover_about_nine_times_in_ten(seeds):
    rng, hits = np.random.default_rng(seeds), []
    for _ in range(150):
        shared = rng.standard_normal((seeds, 1)) * (seeds > 1)
        errors = (loss(GRID) * (1 + 0.004 * (rng.standard_normal((seeds, 25)) + shared))).ravel()
        errors[rng.integers(len(errors))] *= 1.3
        law = fit_joint_law(np.tile(GRID, (seeds, 1)), errors, np.repeat(range(seeds), 25))
        pairs = zip([law.floor, *law.exponents], [1.7, 0.34, 0.4], strict=True)
        hits.append([low < truth < high for (_, low, high), truth in pairs])
    assert 0.85 <= np.mean(hits) <= 0.95


@pytest.mark.parametrize("cost", [Cost(6.0), Cost(0.1, (2.0, 0.7))])
def test_the_best_split_is_the_best_of_a_search(cost):
    law, budget = fit_joint_law(GRID, loss(GRID)), cost([1e8, 1e10])
    assert measured_cost(law, GRID, cost(GRID)).powers == pytest.approx(cost.powers)
    pairs = cost.pairs(budget, np.geomspace(1e6, 1e10, 10_000))
    best, later = (cost.best_split(law, each)[0] for each in (budget, 10 * budget))
    assert best == pytest.approx(pairs[loss(pairs).argmin()], rel=3e-3)
    assert cost(best) == pytest.approx(budget)
    assert np.log10(later / best) == pytest.approx(cost.growth(law)[0])


@pytest.mark.parametrize(
    ("sizes", "errors", "reason"),
    [
        (GRID[:10], loss(GRID[:10]), "3 values of each"),
        (np.geomspace([1, 20], [99, 1980], 12), np.geomspace(2, 1, 12), "grow together"),
        (GRID, 1 + 400 * GRID[:, 0] ** -0.3, "the second size"),
        (GRID, 2 + np.cos(np.arange(25) * 2.0), "do not follow"),
    ],
)
def test_data_that_supports_no_law_gets_a_reason(sizes, errors, reason):
    with pytest.raises(NoFitError, match=reason):
        fit_joint_law(sizes, errors)


@pytest.mark.parametrize(
    ("header", "spelling", "options"),
    [
        ("params,tokens,loss", "{:.0f},{:.0f},{}", ""),
        ("N,D,L", "{:e},{:e},{}", ""),
        ("Num Params;Tokens seen;eval/loss", "{3:g}M;{4:g} B;{2}", ""),
        ("size_a,size_b,score", "{},{},{}", "--x size_a,size_b --y score"),
    ],
)
def test_a_csv_with_two_sizes_gets_one_law(command, header, spelling, options):
    rows = [spelling.format(*pair, loss(pair), *pair / [1e6, 1e9]) for pair in GRID]
    Path("runs.csv").write_text("\n".join([header, *rows]))
    assert "against" not in command(f"report runs.csv {options}")
    joint = json.loads(Path("runs-report/joint.json").read_text())
    names = header.replace(";", ",").split(",")
    assert joint["exponents"] == pytest.approx({names[0]: 0.34, names[1]: 0.4}, rel=1e-4)
    assert joint["floor"] == pytest.approx(1.7, rel=1e-4)
    split, factor = joint["best_splits"][0], 1 if options else 6
    assert factor * np.prod(list(split["sizes"].values())) == pytest.approx(split["budget"])


def test_random_features_best_width_is_near_the_theorys(train):
    sizes = "model.width=24,48,96,192 data.samples=48,128,384,1024"
    folder = train(f"experiment=joint_random_features data.n=16 {sizes} seed=0,1") / "report"
    joint = json.loads((folder / "joint.json").read_text())
    compared = [split for split in joint["best_splits"] if split["theory_sizes"]]
    assert len(compared) >= 3 and joint["cost"]["unit"] == "FLOPs"
    for split in compared:
        fitted, best = (split[name]["model.width"] for name in ("sizes", "theory_sizes"))
        assert fitted == pytest.approx(best, rel=0.25)
