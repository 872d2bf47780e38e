import numpy as np
import pytest
from matplotlib.text import Text

from denoisers.report import figures
from denoisers.report.series_fits import series_fits
from denoisers.report.table import read_sweep
from denoisers.report.theory_curve import theory_curve

RIDGE = "-m data.n=32 model.solver=exact checkpoint=false"


def test_theory_between_the_points_is_the_formula_with_its_pole(train):
    results = read_sweep(train(f"{RIDGE} data.alpha=0.25,0.5,4,8"))
    at, risk, pole = theory_curve(results, results.frame, "data.alpha", "theory_risk")
    assert pole == 1 and np.isnan(risk[at == 1]).all()
    assert risk[at > 1] == pytest.approx(0.2 * at[at > 1] / (at[at > 1] - 1), rel=1e-5)


@pytest.mark.parametrize(
    ("sweep", "key", "known", "between", "pole"),
    [
        ("model=random_features model.lam=0", "model.width", "16,32,48,96,128,256", "56,80", 64),
        ("model=deconv data.ny=24 data.length=16 data.ar=0.5", "data.delta", "0.5,3", "1,2", None),
    ],
)
def test_theory_between_the_points_is_what_runs_there_predict(
    train, sweep, key, known, between, pole
):
    common = f"-m {sweep} model.solver=exact {'data.n=32' * bool(pole)} {key}="
    results, more = (read_sweep(train(common + values)) for values in (known, between))
    curve = theory_curve(results, results.frame, key, "theory_risk")
    drawn = np.exp(np.interp(more.frame[key], curve.x, np.log(curve.y)))
    assert drawn == pytest.approx(more.frame["theory_risk"], rel=0.03 if pole else 1e-3)
    assert curve.pole == pytest.approx(pole)


def test_figures_speak_in_words_share_ranges_and_overprint_nothing(train):
    results = read_sweep(
        train(f"{RIDGE} data.alpha=0.5,2,4,8,16,32 data.sigma=0.3,1 data.beta=2,4")
    )
    fits = series_fits(results, results.frame)
    for figure in (
        figures.curves(results, "data.alpha", "risk", fits),
        figures.excess(results, "data.alpha", fits),
    ):
        figure.draw_without_rendering()
        words = " ".join(text.get_text() for text in figure.findobj(Text))
        assert "data." not in words and "α = N/n" in words and "σ = 0.3" in words
        assert len({axes.get_ylim() for axes in figure.axes}) == 1
        assert len({line.get_marker() for line in figure.axes[0].lines} - {"None"}) == 2
        legends = [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]
        for box in (legend.get_window_extent() for legend in legends):
            assert not box.padded(-1).count_overlaps([axes.bbox for axes in figure.axes])
            assert box.x0 >= 0 and box.x1 <= figure.bbox.x1
    assert (figure.axes[0].get_xscale(), figure.axes[0].get_yscale()) == ("log", "log")
