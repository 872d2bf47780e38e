"""The closed-form estimators over many N and seeds, with no Trainer."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import torch
from torch import Tensor

from denoisers.data.amount import require_one_rank
from denoisers.data.least_squares import LeastSquares
from denoisers.data.source import Source
from denoisers.linalg.device import pick_device
from denoisers.models import flops
from denoisers.models.estimators import Descent, LinearFit
from denoisers.prediction import Prediction, prediction_for
from denoisers.settings import (
    COUNT,
    NULL,
    PENALTY,
    Flag,
    checks_settings,
    list_of,
    one_of,
    refuse_unused,
    whole,
)
from denoisers.training.presets import named
from theory.descent import least_step
from theory.spectrum import Array

if TYPE_CHECKING:
    import pandas

_STOPPING, _MAX_STEPS = ("early_stop", "oracle_stop"), 5000


def learning_curve(
    samples: Iterable[int],
    seeds: Iterable[int] | int = 1,
    estimators: Sequence[str] | str = "ridge",
    data: str = "subspace",
    lam: float | str | None = None,
    max_steps: int | None = None,
    device: str | torch.device = "auto",
    theory: bool = True,
    **settings: Any,
) -> "pandas.DataFrame":
    """Measured and predicted risk against N, on the data that the training command would use.

    Args:
        samples: The values of N.
        seeds: The seeds, or how many.
        estimators: Any of `ridge`; `pca`; `early_stop`, descent stopped by a rule that sees only
            training data; and `oracle_stop`, descent stopped where its test risk is least.
        data: The source's name.
        lam: Ridge's penalty, or "auto".
        max_steps: The most steps of descent; 5000 if not given.
        device: "auto", "cpu" or "cuda".
        theory: Whether to predict the risk too.
        **settings: The source's keys, such as `n=256`; for "files", `path` may be arrays.

    Returns:
        A row for each N, seed and estimator, with `test_risk` and `theory_risk`.

    Example:
        curve = denoisers.learning_curve([64, 256, 1024], seeds=3, lam="auto", n=128)
    """
    import pandas

    refuse_unused({"alpha": settings.get("alpha")}, [None], "beside `samples`")
    source = partial(named("data", data, **settings), device=pick_device(device))
    if "beta" in settings:
        require_one_rank(source.keywords)
    arguments = list(samples), [estimators] if isinstance(estimators, str) else list(estimators)
    return pandas.DataFrame(
        {"seed": seed} | point
        for seed in (range(seeds) if isinstance(seeds, int) else seeds)
        for point in curve_points(
            partial(source, seed=int(seed)), *arguments, lam, max_steps, theory
        )
    )


@checks_settings
def curve_points(
    make_source: Callable[..., Source],
    samples: Annotated[Sequence[int], list_of(COUNT)],
    estimators: Annotated[Sequence[str], list_of(one_of("ridge", "pca", *_STOPPING))] = ("ridge",),
    lam: Annotated[float | str | None, PENALTY] = None,
    max_steps: Annotated[int | None, whole(1, 10**6) | NULL] = None,
    theory: Flag = True,
) -> list[dict[str, Any]]:
    """The rows of `learning_curve` for one seed."""
    if "ridge" not in estimators:
        refuse_unused({"lam": lam}, [None, 0], "without the ridge estimator")
    if not set(estimators) & set(_STOPPING):
        refuse_unused({"max_steps": max_steps}, [None], "without an estimator that stops descent")
    sizes = sorted(set(samples))
    source = make_source(samples=sizes[-1])
    source.require_rows()
    refuse_unused({"redraw_noise": source.redraw_noise}, [False], "on a learning curve")
    return [
        {"estimator": name, "samples": problem.samples}
        | _point(problem, name, lam, max_steps or _MAX_STEPS, theory)
        for problem in LeastSquares.nested(source, sizes)
        for name in estimators
    ]


def _stopping_step(problem: LeastSquares, lr: float, most: int, oracle: bool) -> int:
    basis = problem.basis
    freedom = basis.ridge(basis.best_lam()) @ basis.z

    def cross_validated(h: Tensor) -> Tensor:
        return basis.train_error(h) / (1 - h @ basis.z / basis.freedom) ** 2

    def unlike_ridge(h: Tensor) -> Tensor:
        return (h @ basis.z - freedom).abs()

    # Generalised cross-validation fails for descent that can interpolate. Such a run stops where
    # it has fitted as many degrees of freedom as tuned ridge.
    judge: Callable[[Tensor], Tensor]
    judge = cross_validated if basis.freedom > 1.25 * len(basis.z) else unlike_ridge
    judge = problem.test_error() if oracle else judge

    def curve(t: Array) -> Array:
        steps = torch.as_tensor(t[:, None], device=basis.z.device)
        return judge(basis.descend(lr, steps)).cpu().numpy()

    return least_step(curve, most)[0]


def _point(
    problem: LeastSquares, name: str, lam: float | str | None, max_steps: int, theory: bool
) -> dict[str, Any]:
    source = problem.source
    if name == "ridge":
        fit = LinearFit(problem, problem.lam(lam))
        solution = problem.ridge(fit.lam)
    elif name == "pca":
        fit, f = LinearFit(problem, 0.0, pca=True), problem.pca_gains()
        solution = problem.with_gains(torch.zeros_like(f), f)
    else:
        lr = problem.basis.stable_lr(0.0) / 2
        steps = _stopping_step(problem, lr, max_steps, oracle=name == "oracle_stop")
        fit = LinearFit(problem, 0.0, Descent(lr, steps, steps))
        solution = problem.with_gains(problem.basis.descend(lr, steps))
    error = float(problem.test_error_of(solution))
    prediction = prediction_for(fit, source, 1) if theory else Prediction("it was not asked for")
    n, descent = source.n, fit.descent
    spent = flops.of_least_squares(problem.samples, n, n)
    if descent:
        spent = flops.of_descent(2 * n**2, descent.steps * problem.samples)
    return {
        "test_risk": error / source.variance,
        "train_risk": float(solution.train_error) / source.variance,
        "theory_risk": float(prediction.curve(np.ones(1), [None])[0])
        if prediction.curve
        else np.nan,
        "optimal_risk": prediction.baselines.get("optimal"),
        "test_mse": error / source.n,
        "lam": fit.lam,
        "parameters": n * (n + 1),
        "steps": descent.steps if descent else 1,
        "flops": spent,
        "interpolates_at": source.n if name == "ridge" and problem.can_peak(lam) else None,
    }
