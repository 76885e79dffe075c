"""Test AUC with no labels, before and after the first answers of a belief review.

    python benches/review.py DATA_DIRECTORY [--answers 3] [--seeds 10]

The simulated expert gives the sign of a feature's rank correlation with the first class in the
training rows. The model is asked only for the survey, and not again at each node.
"""

from __future__ import annotations

import argparse
import json
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

from cli import RELEASE_BINARY, run_command
from tables import TABLES, Trial, build_bench


class ReviewTrial(Trial):
    def grow_tree(self, labelled: list[int], options: list[str]) -> Path:
        self.session = super().grow_tree(labelled, ["--task", str(self.task), "--depth", "1"])
        depth = str(self.args.depth)
        self.run_espalier("grow", str(self.session), "--depth", depth, "--model", "none")
        return self.session

    def record_answers(self) -> None:
        """Replaces the task file with one that fixes the first directions of the review."""
        task = tomllib.loads(self.task.read_text(encoding="utf-8"))
        features = task.pop("features", {})
        is_first_class = (self.train[self.target] == self.classes[0]).astype(float)
        questions = json.loads(run_command(self.args.reviewer, self.session))
        for name, categories in questions[: self.args.answers]:
            spec, cells = features.setdefault(name, {}), self.train[name]
            cells = cells.mask(cells.isin([str(marker) for marker in spec.get("missing", [])]))
            if categories:
                cells = cells.map({category: index for index, category in enumerate(categories)})
            ranks = pd.to_numeric(cells, errors="coerce").rank()
            spec["direction"] = "rises" if ranks.corr(is_first_class) >= 0 else "falls"
        self.task = self.directory / "reviewed.toml"
        lines = (f"{key} = {format_toml(value)}\n" for key, value in task.items())
        self.task.write_text(f"{''.join(lines)}features = {format_toml(features)}", "utf-8")

    def evaluate_review(self) -> tuple[float, float]:
        auc_before = self.evaluate_method("guided", 0, "auto").auc
        self.record_answers()
        return auc_before, self.evaluate_method("guided", 0, "auto").auc


def format_toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = (f"{format_toml(key)} = {format_toml(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    return json.dumps(value, ensure_ascii=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--binary", type=Path, default=RELEASE_BINARY)
    parser.add_argument("--reviewer", type=Path, help="benches/reviewer.rs, if already built")
    parser.add_argument("--tables", default=TABLES)
    parser.add_argument("--answers", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=10)
    parser.set_defaults(depth=4, cost=False)
    args = parser.parse_args()
    args.reviewer = args.reviewer or build_bench("reviewer")
    print("| table | before | after |\n| --- | --- | --- |")
    means = []
    for name in args.tables.split(","):
        with tempfile.TemporaryDirectory() as directory:
            trials = (ReviewTrial(args, name, seed, Path(directory)) for seed in range(args.seeds))
            means.append(np.mean([trial.evaluate_review() for trial in trials], axis=0))
        print("| {} | {:.3f} | {:.3f} |".format(name, *means[-1]), flush=True)
    print("| mean | {:.3f} | {:.3f} |".format(*np.mean(means, axis=0)))


if __name__ == "__main__":
    main()
