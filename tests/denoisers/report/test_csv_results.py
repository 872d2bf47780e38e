from pathlib import Path

import pytest

from denoisers.errors import UserError
from denoisers.report.csv_results import read_csv

SIZES = [16, 64, 256, 1024]


def results(header, labels, more=""):
    rows = [f"{label},{n},{(k + 1) / n}" for k, label in enumerate(labels) for n in SIZES]
    Path("a.csv").write_text("\n".join([header, *rows, more]))
    return read_csv(Path("a.csv"), None, None)


def series(found):
    return found.frame.groupby(found.keys[1], sort=False).size().to_dict()


@pytest.mark.parametrize("labels", [["10m", "10M"], ["vit-b", "ViT-B"], ["sum", "mean"]])
@pytest.mark.parametrize(
    "name", ["method", "params", "size", "run", "objective", "lam", "psnr", ""]
)
def test_any_column_can_make_series(name, labels):
    assert series(results(f"{name},n,error", labels)) == dict.fromkeys(labels, 4)


def test_numbers_under_one_of_our_own_names_make_series():
    assert series(results("lam,n,error", ["0.1", "1"])) == {"0.1": 4, "1": 4}


def test_a_slip_of_the_shift_key_is_no_series_but_a_unit_is():
    assert series(results("method,n,error", ["Adam", "SGD"], "adam ,8,1")) == {"Adam": 5, "SGD": 4}
    assert series(results("method,n,error", ["10m", "1B"], "10M,8,1")) == {
        "10m": 4,
        "1B": 4,
        "10M": 1,
    }


@pytest.mark.parametrize(
    "total",
    [
        "Total,2720,0.25",
        "TOTAL:,,0.25",
        "Mean,340,0.03",
        "a,total,0.1",
        "a,all,0.1\nb,8,1",
        "Total,16,1\nTotal,64,1",
    ],
)
def test_totals_are_left_out(total):
    assert series(results("method,n,error", "ab", total)) == {"a": 4, "b": 4 + ("b,8" in total)}


@pytest.mark.parametrize(
    "row", ["a,8,nan", "a,8,", "a,8,inf", "a,0,1", "a,8,-1", "a,,1", "a,8,oops"]
)
def test_a_bad_number_is_refused_with_its_line(row):
    with pytest.raises(UserError, match="line 10:"):
        results("method,n,error", "ab", row)


def test_a_label_may_head_its_block():
    rows = [f"{label * (n == 16)},{n},{1 / n}" for label in "ab" for n in SIZES]
    Path("a.csv").write_text("\n".join(["method,n,error", *rows]))
    assert series(read_csv(Path("a.csv"), None, None)) == {"a": 4, "b": 4}


def test_seeds_are_pooled_however_they_are_written():
    for seeds in (["0", "1"], ["0.0", "1.0"], ["run1", "run2"], ["0", "1", "mean"]):
        found = results("seed,n,error", seeds)
        assert (found.keys, len(found.frame)) == (["data.samples"], 8)


def test_sizes_that_only_follow_another_make_no_series():
    rows = [f"{n},{20 * n},{3 * n + 1},{1 / n}" for n in SIZES]
    Path("a.csv").write_text("\n".join(["params,tokens,steps,loss", *rows]))
    assert read_csv(Path("a.csv"), None, None).keys == ["data.samples"]


def test_tokens_are_worked_out_from_parameters_and_flops():
    Path("a.csv").write_text("Model Size,Training FLOP,loss\n1M,6e15,3\n1M,6e16,2\n2M,6e15,2.5")
    assert read_csv(Path("a.csv"), None, None).frame["data.samples"].tolist() == [1e9, 1e10, 5e8]
