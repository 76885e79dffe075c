"""Distilled rules on the TreePrompt paper's tables, with 50/50 splits, through the release binary.

python benches/rules.py DATA_DIRECTORY                 rules alone
python benches/rules.py DATA_DIRECTORY --rulefit       and imodels' RuleFit, timed side by side
python benches/rules.py DATA_DIRECTORY --sample 30     the model's prompts, on that many test rows
"""

from __future__ import annotations

import argparse
import io
import json
import tempfile
import time
import tomllib
import warnings
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from cli import RELEASE_BINARY, run_command

PROMPT_OPTIONS = {
    "blend": [],
    "paper's prompt": ["--method", "paper"],
    "model alone": ["--context", "none"],
    "one tree": ["--context", "tree"],
    "examples": ["--context", "examples"],
}


def evaluate_rulefit(
    rows: pd.DataFrame, true_labels: pd.Series, train: pd.Index, seed: int
) -> dict[str, float]:
    from imodels import RuleFitClassifier

    warnings.simplefilter("ignore")
    table = pd.get_dummies(rows, dtype=float)
    table = table.fillna(table.loc[train].median())
    start = time.perf_counter()
    model = RuleFitClassifier(max_rules=15, random_state=seed)
    model.fit(table.loc[train].to_numpy(), true_labels.loc[train].to_numpy(dtype=int))
    seconds = time.perf_counter() - start
    scores = model.predict_proba(table.drop(train).to_numpy())[:, 1]
    return {"RuleFit": roc_auc_score(true_labels.drop(train), scores), "RuleFit, s": seconds}


def run_trial(args: argparse.Namespace, name: str, seed: int, directory: Path) -> dict[str, float]:
    def compute_auc(*options: str) -> float:
        output = run_command(args.binary, "predict", session, directory / "test.csv", *options)
        return float(
            roc_auc_score(
                true_labels.loc[test.index], pd.read_csv(io.StringIO(output))[f"p_{positive}"]
            )
        )

    path, task_file, session = (
        args.data / f"{name}.csv",
        args.data / f"{name}.toml",
        directory / "s.espalier",
    )
    task = tomllib.loads(task_file.read_text("utf-8"))
    target, positive = task["target"], next(iter(task["classes"]))
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    true_labels = rows[target] == positive
    train, test = train_test_split(rows, test_size=0.5, stratify=true_labels, random_state=seed)
    if args.sample:
        # Equal numbers of each class minimise the variance of AUC on a small sample.
        test = test.groupby(target).head(args.sample // 2)
    train.to_csv(directory / "train.csv", index=False)
    test.to_csv(directory / "test.csv", index=False)
    start = time.perf_counter()
    run_command(
        args.binary,
        "distill",
        directory / "train.csv",
        "--task",
        task_file,
        "--holdout",
        0,
        "-o",
        session,
    )
    seconds = time.perf_counter() - start
    rule_count = len(
        json.loads(run_command(args.binary, "show", session, "--json"))["rule_set"]["rules"]
    )
    results = {"rules alone": compute_auc(), "rules": rule_count, "s": seconds}
    if args.rulefit:
        results |= evaluate_rulefit(
            pd.read_csv(path).drop(columns=target), true_labels, train.index, seed
        )
    if args.sample:
        results |= {
            prompt: compute_auc("--with-model", *options)
            for prompt, options in PROMPT_OPTIONS.items()
        }
        results["weight"] = json.loads(run_command(args.binary, "show", session, "--json"))[
            "rule_set"
        ]["blend"]["weight"]
    return results


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--binary", default=RELEASE_BINARY)
    parser.add_argument("--tables", default="breast_w,ilpd,blood,phoneme,diabetes,climate,kc2")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--rulefit", action="store_true")
    parser.add_argument("--sample", type=int)
    args = parser.parse_args()
    means = {}
    for name in args.tables.split(","):
        results = []
        for seed in range(args.seeds):
            with tempfile.TemporaryDirectory() as directory:
                results.append(run_trial(args, name, seed, Path(directory)))
        means[name] = pd.DataFrame(results).mean()
    table = pd.DataFrame(means).T
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
