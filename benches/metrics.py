"""Checks each figure of `eval` and `drift` against scikit-learn, SciPy, statsmodels and dcurves.

python benches/metrics.py DATA_DIRECTORY
"""

from __future__ import annotations

import argparse
import io
import json
import tempfile
from pathlib import Path
from typing import Any

import dcurves
import numpy as np
import pandas as pd
from scipy.stats import entropy, ks_2samp
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

from cli import RELEASE_BINARY, run_command

# Each name's actual and expected values.
Comparisons = dict[str, tuple[Any, Any]]


def compute_rate(rows: pd.DataFrame, is_success: pd.Series[bool]) -> list[float]:
    """The weighted rate, and its Wilson interval on the effective sample size."""
    rate = float(np.average(is_success[rows.index], weights=rows.weight))
    size = rows.weight.sum() ** 2 / (rows.weight**2).sum()
    return [rate, *proportion_confint(rate * size, size, method="wilson")]


def compare_scores(actual: Any, rows: pd.DataFrame, probs: np.ndarray) -> Comparisons:
    weights = {"sample_weight": rows.weight}
    decided = (rows.label, rows.decision)
    is_binary = probs.shape[1] == 2
    expected = {
        "auc": metrics.roc_auc_score(rows.label == 0, probs[:, 0], **weights)
        if is_binary
        else metrics.roc_auc_score(rows.label, probs, multi_class="ovr", **weights),
        "accuracy": metrics.accuracy_score(*decided, **weights),
        "balanced_accuracy": metrics.balanced_accuracy_score(*decided, **weights),
        "f1": metrics.f1_score(*decided, pos_label=0, **weights)
        if is_binary
        else metrics.f1_score(*decided, average="macro", **weights),
        "brier": metrics.brier_score_loss(rows.label, probs, **weights),
        "confusion": metrics.confusion_matrix(*decided),
    }
    comparisons = {name: (actual[name], value) for name, value in expected.items()}
    is_positive, is_flagged = rows.label == 0, rows.decision == 0
    for name, mask in [
        ("sensitivity", is_positive),
        ("specificity", ~is_positive),
        ("ppv", is_flagged),
        ("npv", ~is_flagged),
    ]:
        if mask.any():
            comparisons[name] = (
                [actual[name], *actual[f"{name}_interval"]],
                compute_rate(rows[mask], is_positive == is_flagged),
            )
    return comparisons


def compare_curves(actual: Any, rows: pd.DataFrame) -> Comparisons:
    """SciPy and dcurves take no weights, so each row is repeated by its whole weight."""
    repeated = rows.loc[rows.index.repeat(rows.weight)].reset_index()
    repeated["outcome"] = (repeated.label == 0).astype(int)
    points = pd.DataFrame(actual["decision_curve"])
    curve = dcurves.dca(repeated, "outcome", ["prob"], thresholds=list(points.threshold))
    scores = [repeated.prob[repeated.outcome == outcome] for outcome in (0, 1)]
    return {
        "ks": (actual["ks"], ks_2samp(*scores).statistic),
        "net benefit": (points.model, curve.net_benefit[curve.model == "prob"]),
        "treat all": (points.treat_all, curve.net_benefit[curve.model == "all"]),
    }


def compare_segments(actual: Any, rows: pd.DataFrame) -> Comparisons:
    comparisons: Comparisons = {}
    is_positive = rows.label == 0
    is_covered = pd.Series(False, rows.index)
    for prefix, key in [("", "leaves"), ("r", "rules")]:
        for segment in actual.get(key, []):
            name = f"{prefix}{segment['id']}"
            mask = rows.leaf.str.contains(rf"\b{name}\b")
            rate = compute_rate(rows[mask], is_positive)
            comparisons[name] = (
                [segment[field] for field in ["rows", "predicted", "lift", "observed"]]
                + segment["observed_interval"],
                [
                    mask.sum(),
                    np.average(rows.prob[mask], weights=rows.weight[mask]),
                    rate[0] / compute_rate(rows, is_positive)[0],
                    *rate,
                ],
            )
            if key == "leaves":
                is_covered |= mask
                gain = compute_rate(rows[is_positive], is_covered)[0]
                comparisons[f"gain {name}"] = (segment["cumulative_gain"], gain)
    return comparisons


def compare_drift(drift: Any, reference: Any, table: pd.DataFrame) -> Comparisons:
    """PSI is the symmetric Kullback-Leibler divergence, if no bin is empty on one side alone."""
    comparisons: Comparisons = {}
    psi_by_name = {feature["name"]: feature["psi"] for feature in drift["features"]}
    for histogram in reference["features"]:
        name, edges = histogram["name"], histogram["bins"].get("edges")
        if edges is not None:
            bins = np.where(table[name].isna(), len(edges) + 1, np.searchsorted(edges, table[name]))
            old, new = histogram["counts"], np.bincount(bins, minlength=len(edges) + 2)
            psi = entropy(old, new) + entropy(new, old)
            if np.isfinite(psi):
                comparisons[f"psi {name}"] = (psi_by_name[name], psi)
    return comparisons


def compare_figures(
    binary: Path, source: Path, arguments: list[str], directory: Path
) -> Comparisons:
    table = pd.read_csv(source)
    labels = table.iloc[:, -1]
    weights = np.ones(len(table), int)
    if "--weight" in arguments:
        table["w"] = weights = np.random.default_rng(0).integers(1, 6, len(table))
    data, session = directory / "t.csv", directory / "s.espalier"
    table.to_csv(data, index=False)
    options = ["--task", source.with_suffix(".toml"), "--model", "none", "--holdout", 0.5]
    run_command(binary, *arguments, data, *options, "-o", session)
    actual = json.loads(run_command(binary, "eval", session, data, "--json"))
    output = io.StringIO(run_command(binary, "predict", session, data))
    predicted = pd.read_csv(output, dtype={"leaf": str}, float_precision="round_trip")
    classes: list[str] = actual["classes"]
    probs = predicted[[f"p_{label}" for label in classes]].to_numpy()
    rows = pd.DataFrame(
        {
            "label": labels.map(classes.index),
            "decision": predicted.prediction.map(classes.index),
            "prob": probs[:, 0],
            "leaf": predicted.leaf.fillna(""),
            "weight": weights,
        }
    )
    drift = json.loads(run_command(binary, "drift", session, data, "--json"))
    reference = json.loads(run_command(binary, "export", session, "--draft"))["drift_reference"]
    return (
        compare_scores(actual, rows, probs)
        | compare_curves(actual, rows)
        | compare_segments(actual, rows)
        | compare_drift(drift, reference, table)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--binary", default=RELEASE_BINARY)
    args = parser.parse_args()
    for name in ["diabetes", "credit", "hepatitis", "penguins"]:
        for command in ["grow", "grow --weight w", "distill", "distill --weight w"]:
            with tempfile.TemporaryDirectory() as directory:
                source = args.data / f"{name}.csv"
                comparisons = compare_figures(args.binary, source, command.split(), Path(directory))
            differences = {
                figure: float(np.abs(np.array(actual) - np.array(expected)).max())
                for figure, (actual, expected) in comparisons.items()
            }
            largest = max(differences.values())
            print(f"{name}, {command}: {len(differences)} figures, within {largest:.1e}")
            assert all(difference < 1e-9 for difference in differences.values()), differences


if __name__ == "__main__":
    main()
