"""The short table that ends a run."""

import math
from pathlib import Path
from typing import Any

_BASELINES = {
    "converged_risk": "converged",
    "linear_risk": "tuned linear",
    "optimal_risk": "optimum",
    "bayes_risk": "Bayes optimum",
}


def is_worse_than_input(result: dict[str, Any]) -> bool:
    prefix = "estimated_" * ("estimated_psnr" in result)
    after, before = result.get(f"{prefix}psnr"), result.get(f"{prefix}input_psnr")
    return (after or math.inf) < (before or -math.inf)


def likely_range(result: dict[str, Any]) -> str:
    return "likely {:.1f} to {:.1f}".format(*result["estimated_psnr_range"])


def summary(result: dict[str, Any], folder: Path | None = None) -> str:
    if "points" in result:
        return f"{len(result['points'])} points of a learning curve are in {folder}"
    rows = _estimated_rows(result) if "estimated_mse" in result else _measured_rows(result)
    rows += [("output", str(folder), "")] if folder else []
    lines = [f"{name:<15}{value:<11}{note}".rstrip() for name, value, note in rows]
    return "\n".join(lines)


def _estimated_rows(result: dict[str, Any]) -> list[tuple[str, str, str]]:
    verdict = "; the model is WORSE than its input" * is_worse_than_input(result)
    return [
        ("noise", result["noise_found"], ""),
        ("loss", str(result.get("loss", "sure")), f" weights: {result['weights']}"),
        (
            "PSNR before",
            f"{result['estimated_input_psnr']:.2f} dB",
            f"estimated, peak {result['peak']:g}",
        ),
        (
            "PSNR after",
            f"{result['estimated_psnr']:.2f} dB",
            f"estimated, {likely_range(result)}{verdict}",
        ),
    ]


def _measured_rows(result: dict[str, Any]) -> list[tuple[str, str, str]]:
    measured, predicted = result["test_risk"], result["theory_risk"]
    rows = [("measured", f"{measured:.4g}", f"test risk; weights: {result['weights']}")]
    if predicted is None:
        value = "unbounded" if result["theory_unbounded"] else "none"
        rows.append(("predicted", value, result["theory_method"]))
    else:
        rows.append(("predicted", f"{predicted:.4g}", result["theory_method"]))
        rows += [("gap", f"{measured / predicted - 1:+.2%}", "")] if predicted > 1e-12 else []
    if result["converged_unbounded"]:
        rows.append(("converged", "unbounded", "the loss's minimum is at a pole, or there is none"))
    rows += [
        (name, f"{result[key]:.4g}", "")
        for key, name in _BASELINES.items()
        if result.get(key) is not None
    ]
    if result.get("psnr") is not None:
        beside = f", predicted {result['theory_psnr']:.2f} dB" if result.get("theory_psnr") else ""
        rows.append(
            ("PSNR", f"{result['psnr']:.2f} dB", f"per patch, peak {result['peak']:g}{beside}")
        )
    if result.get("image_psnr") is not None:
        rows.append(("", f"{result['image_psnr']:.2f} dB", "mean over whole test images"))
    if result.get("input_psnr") is not None:
        verdict = "; the model is WORSE than its input" * is_worse_than_input(result)
        rows.append(("input PSNR", f"{result['input_psnr']:.2f} dB", f"per patch{verdict}"))
    return rows
