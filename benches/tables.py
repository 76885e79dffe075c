"""Test AUC on public tables, through the release binary's command line.

    python benches/tables.py DATA_DIRECTORY [--labels 0,16,64,256,all] [--methods guided,none,cart]
        [--conditions auto,7,15]

The directory holds NAME.csv and NAME.toml for each table. Each seed makes a stratified 80/20 split.
The 80% is grown on with all but k labels blanked, and `predict` is scored on the 20%.
"""

from __future__ import annotations

import argparse
import io
import json
import tempfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from cli import PROJECT_DIRECTORY, RELEASE_BINARY, run_command
from peers import PEERS, PeerProblem

TABLES = (
    "diabetes,credit,hepatitis,weather,heart,anes96_vote,"
    "blood,breast_w,ilpd,phoneme,climate,kc2,penguins"
)
METHODS = {
    "guided": "the default method and model",
    "none": "--model none",
    "points": "--model none, with checklists allowed",
    "cart": "scikit-learn's CART",
    "hstree": "imodels' CART with hierarchical shrinkage",
    "figs": "imodels' FIGS",
    "streed": "pystreed's optimal tree",
    "paper": "--method paper",
    "target": "guided, told only the target column and the class labels",
    "suggested": "guided, labelling the cases that Espalier suggests",
}


@dataclass
class TrialResult:
    auc: float
    conditions: float
    calls: float = 0.0
    seconds: float = 0.0


class Trial:
    """One table, split by one seed."""

    def __init__(self, args: argparse.Namespace, name: str, seed: int, directory: Path) -> None:
        self.args, self.seed, self.directory = args, seed, directory
        self.task = args.data / f"{name}.toml"
        task = tomllib.loads(self.task.read_text(encoding="utf-8"))
        self.target: str = task["target"]
        self.classes: list[str] = list(task["classes"])
        self.path = args.data / f"{name}.csv"
        rows = pd.read_csv(self.path, dtype=str, keep_default_na=False)
        self.train, self.test = train_test_split(
            rows, test_size=0.2, stratify=rows[self.target], random_state=seed
        )

    def sample_row_indices(self, count: int) -> list[int]:
        """Indices of `count` training rows, drawn at random until every class is among them."""
        rng = np.random.default_rng(self.seed)
        while True:
            indices = rng.permutation(len(self.train))[:count]
            if count == 0 or self.train[self.target].iloc[indices].nunique() == len(self.classes):
                return [int(index) for index in indices]

    def suggest_row_indices(self, count: int) -> list[int]:
        session = self.grow_tree([], ["--task", str(self.task), "--depth", "1"])
        true_labels = "\n".join(str(self.classes.index(label)) for label in self.train[self.target])
        command = [str(self.args.labeller), str(session), str(count)]
        return [int(row) for row in run_command(*command, stdin=true_labels).split()]

    def grow_tree(self, labelled: list[int], options: list[str]) -> Path:
        training_rows = self.train.copy()
        training_rows.loc[~np.isin(np.arange(len(training_rows)), labelled), self.target] = ""
        table, session = self.directory / "train.csv", self.directory / "tree.espalier"
        training_rows.to_csv(table, index=False)
        session.unlink(missing_ok=True)
        common = ["--holdout", "0", "--no-reasons", "-o", str(session)]
        self.run_espalier("grow", str(table), *common, *options)
        return session

    def run_espalier(self, *arguments: str) -> str:
        return run_command(self.args.binary, *arguments)

    def evaluate_method(self, method: str, count: int, size: str) -> TrialResult:
        if method in PEERS:
            split_count = 2**self.args.depth - 1 if size == "auto" else int(size)
            return self.evaluate_peer(method, self.sample_row_indices(count), split_count)
        task = self.task
        if method == "target":
            task = self.directory / "bare.toml"
            classes = "".join(f'{json.dumps(label)} = ""\n' for label in self.classes)
            task.write_text(f"target = {json.dumps(self.target)}\n[classes]\n{classes}", "utf-8")
        options = ["--task", str(task), "--depth", str(self.args.depth)]
        options += {"none": ["--model", "none"], "paper": ["--method", "paper"]}.get(method, [])
        if method == "points":
            options += ["--model", "none", "--tests", "threshold,category,points"]
        options += [] if size == "auto" else ["--conditions", size]
        options += ["--no-cache"] if self.args.cost else []
        labelled = (
            self.suggest_row_indices(count)
            if method == "suggested"
            else self.sample_row_indices(count)
        )
        start = time.perf_counter()
        session = str(self.grow_tree(labelled, options))
        seconds = time.perf_counter() - start
        self.test.to_csv(self.directory / "test.csv", index=False)
        output = self.run_espalier("predict", session, str(self.directory / "test.csv"))
        probs = pd.read_csv(io.StringIO(output))[[f"p_{label}" for label in self.classes]]
        shown = json.loads(self.run_espalier("show", session, "--json"))
        auc = self.compute_auc(probs.to_numpy())
        return TrialResult(auc, shown["condition_count"], shown["usage"]["requests"], seconds)

    def evaluate_peer(self, method: str, labelled: list[int], split_count: int) -> TrialResult:
        features = pd.get_dummies(pd.read_csv(self.path).drop(columns=self.target))
        train = self.train.iloc[labelled]
        problem = PeerProblem(
            features.loc[train.index].to_numpy(float),
            train[self.target].map(self.classes.index).to_numpy(int),
            features.loc[self.test.index].to_numpy(float),
            self.args.depth,
            split_count,
            self.seed,
        )
        return TrialResult(self.compute_auc(PEERS[method](problem)), split_count)

    def compute_auc(self, probs: np.ndarray) -> float:
        """With several classes, the mean of each against the rest."""
        true_labels = self.test[self.target]
        class_aucs = [
            roc_auc_score(true_labels == label, probs[:, index])
            for index, label in enumerate(self.classes)
        ]
        return float(np.mean(class_aucs))


def build_bench(name: str) -> Path:
    manifest = str(PROJECT_DIRECTORY / "Cargo.toml")
    build = ["cargo", "build", "--release", "--bench", name, "--message-format=json"]
    messages = map(json.loads, run_command(*build, "--manifest-path", manifest).splitlines())
    built = (
        message
        for message in messages
        if message.get("executable") and message["target"]["name"] == name
    )
    return Path(next(built)["executable"])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--binary", type=Path, default=RELEASE_BINARY)
    parser.add_argument("--labeller", type=Path, help="benches/labeller.rs, if already built")
    parser.add_argument("--tables", default=TABLES)
    parser.add_argument("--labels", default="0,16,64,256,all")
    parser.add_argument("--methods", default="guided,none,cart", help=str(METHODS))
    parser.add_argument("--depth", type=int, default=4)
    parser.add_argument("--conditions", default="auto", help="with auto, a peer gets full depth")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--cost", action="store_true", help="no cache; print calls and seconds")
    args = parser.parse_args()
    if unknown := set(args.methods.split(",")) - set(METHODS):
        parser.error(f"no such method: {', '.join(unknown)}")
    if "suggested" in args.methods and not args.labeller:
        args.labeller = build_bench("labeller")
    return args


def format_result(result: TrialResult, size: str, has_cost: bool) -> str:
    text = f"{result.auc:.3f}" + (f" ({result.conditions:.1f})" if size == "auto" else "")
    return text + (f", {result.calls:.0f} calls, {result.seconds:.0f} s" if has_cost else "")


def average_results(results: list[TrialResult]) -> TrialResult:
    return TrialResult(**pd.DataFrame(results).mean())


def main() -> None:
    args = parse_arguments()
    columns = [
        (method, labels, size)
        for labels in args.labels.split(",")
        for size in args.conditions.split(",")
        for method in args.methods.split(",")
        if labels != "0" or method in ("guided", "paper", "target")
    ]

    def print_row(name: str, cells: list[TrialResult]) -> None:
        pairs = zip(cells, columns, strict=True)
        texts = [format_result(cell, size, args.cost) for cell, (_, _, size) in pairs]
        print(f"| {name} |", " | ".join(texts), "|", flush=True)

    print("| table |", " | ".join(" ".join(column) for column in columns), "|")
    print("| --- " * (len(columns) + 1) + "|")
    rows = []
    for name in args.tables.split(","):
        with tempfile.TemporaryDirectory() as directory:
            seeds = range(args.first_seed, args.first_seed + args.seeds)
            trials = [Trial(args, name, seed, Path(directory)) for seed in seeds]
            cells = []
            for method, labels, size in columns:
                count = len(trials[0].train) if labels == "all" else int(labels)
                results = [trial.evaluate_method(method, count, size) for trial in trials]
                cells.append(average_results(results))
        rows.append(cells)
        print_row(name, cells)
    for table_count in sorted({min(count, len(rows)) for count in (4, 7, len(rows))}):
        means = [average_results(list(cells)) for cells in zip(*rows[:table_count], strict=True)]
        print_row(f"mean of the first {table_count}", means)


if __name__ == "__main__":
    main()
