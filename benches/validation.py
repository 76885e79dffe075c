"""Measures `eval --cv 5`: on noise, against a test set, beside scikit-learn's peers, and its time.

python benches/validation.py DATA_DIRECTORY [--parts noise,tables,time]
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from cli import RELEASE_BINARY, run_command

TABLE_NAMES = ["diabetes", "credit", "hepatitis", "weather", "heart", "anes96_vote", "blood"]


class Workspace:
    """One session at a time, in `directory`."""

    def __init__(self, binary: Path, directory: Path) -> None:
        self.binary = binary
        self.data, self.session = directory / "t.csv", directory / "s.espalier"
        self.test_data = directory / "test.csv"

    def grow_tree(self, table: pd.DataFrame, *options: object) -> None:
        table.to_csv(self.data, index=False)
        common_options = ["--model", "none", "--holdout", 0, "--force", "-o", self.session]
        run_command(self.binary, "grow", self.data, *options, *common_options)

    def evaluate_tree(self, *options: object) -> Any:
        return json.loads(run_command(self.binary, "eval", self.session, "--json", *options))


def measure_noise(workspace: Workspace, seed_count: int) -> None:
    print("features, size: mean AUC, intervals that hold .5, folds with a split")
    for kind, shape, value_count in [("continuous", (300, 10), 10**6), ("binary", (300, 4), 2)]:
        for size, options in [("default", []), ("7 conditions", ["--conditions", 7])]:
            reports = []
            for seed in range(seed_count):
                rng = np.random.default_rng(seed)
                table = pd.DataFrame(rng.integers(0, value_count, shape) / 8).add_prefix("x")
                table["y"] = rng.random(len(table)) < 0.3
                workspace.grow_tree(table, "--target", "y", *options)
                reports.append(workspace.evaluate_tree("--cv", 5))
            mean = np.mean([report["auc"] for report in reports])
            intervals = [report["auc_interval"] for report in reports]
            covered = sum(low <= 0.5 <= high for low, high in intervals)
            split_share = np.mean([np.array(report["condition_counts"]) > 0 for report in reports])
            print(f"{kind}, {size}: {mean:.3f}, {covered} of {seed_count}, {split_share:.0%}")


def score_peers(table: pd.DataFrame, train_rows: Any, test_rows: Any, size: int) -> list[float]:
    """The test AUC of a CART of `size` splits with a tuned leaf size, and of a logistic fit."""
    features, labels = pd.get_dummies(table.iloc[:, :-1], dtype=float), table.iloc[:, -1]
    cart = GridSearchCV(
        DecisionTreeClassifier(max_leaf_nodes=max(size, 1) + 1, max_depth=4, random_state=0),
        {"min_samples_leaf": [1, 0.02, 0.05, 0.1]},
        scoring="roc_auc",
        cv=3,
    )
    logistic = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
    aucs = []
    for model in [cart, logistic]:
        model.fit(features.loc[train_rows], labels[train_rows])
        probs = model.predict_proba(features.loc[test_rows])[:, 1]
        aucs.append(float(roc_auc_score(labels[test_rows], probs)))
    return aucs


def measure_tables(workspace: Workspace, data_directory: Path, seed_count: int) -> None:
    results = []
    for name in TABLE_NAMES:
        table = pd.read_csv(data_directory / f"{name}.csv")
        for seed in range(seed_count):
            train, test = train_test_split(
                table, test_size=0.2, stratify=table.iloc[:, -1], random_state=seed
            )
            workspace.grow_tree(train, "--task", data_directory / f"{name}.toml")
            test.to_csv(workspace.test_data, index=False)
            report = workspace.evaluate_tree(workspace.test_data)
            tree = json.loads(run_command(workspace.binary, "show", workspace.session, "--json"))
            peer_aucs = score_peers(table, train.index, test.index, tree["condition_count"])
            results.append(
                {
                    "table": name,
                    "cross-validated": workspace.evaluate_tree("--cv", 5)["auc"],
                    "test": report["auc"],
                    "CART": report["cart"]["auc"],
                    "scikit-learn's CART": peer_aucs[0],
                    "logistic": report["logistic"]["auc"],
                    "scikit-learn's logistic": peer_aucs[1],
                    "one feature": report["single_feature"]["auc"],
                }
            )
    means = pd.DataFrame(results).groupby("table", sort=False).mean()
    mean_gap = (means["cross-validated"] - means["test"]).abs().mean()
    means.loc["mean"] = means.mean()
    print(means.round(3).to_string(), f"\nmean absolute gap of a table: {mean_gap:.3f}")


def measure_time(workspace: Workspace) -> None:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(10_000, 20)).round(3)).add_prefix("x")
    log_odds = table.to_numpy() @ (0.8 ** np.arange(20)) + table.x0 * table.x1
    table["y"] = rng.logistic(size=len(table)) < log_odds
    workspace.grow_tree(table, "--target", "y")
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        workspace.evaluate_tree("--cv", 5)
        seconds.append(time.perf_counter() - start)
    print(f"10,000 rows by 20: {np.median(seconds):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--binary", default=RELEASE_BINARY)
    parser.add_argument("--parts", default="noise,tables,time")
    parser.add_argument("--seeds", type=int, default=20)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        workspace = Workspace(args.binary, Path(directory))
        if "noise" in args.parts:
            measure_noise(workspace, args.seeds)
        if "tables" in args.parts:
            measure_tables(workspace, args.data, args.seeds)
        if "time" in args.parts:
            measure_time(workspace)


if __name__ == "__main__":
    main()
