"""Accuracy and time of trees that ask a model questions, through the release binary.

    python benches/questions.py DATA_DIRECTORY --sets trec --draws 0,1,2 [-- GROW_OPTIONS...]

The directory holds NAME.csv and NAME.toml for each set, with the text in the first column. Answering
the test rows is the main cost, so every draw is scored on the same `--test` rows, whose answers are
cached. Each draw takes its training rows at random from the others. `--opening` also scores the best
direct question alone, and `--unlabelled` removes the training labels.
"""

from __future__ import annotations

import argparse
import io
import json
import tempfile
import time
import tomllib
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from cli import RELEASE_BINARY, run_command

CART_DEPTH = 3


def split_rows(
    path: Path, draw: int, train_count: int, test_count: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns (training rows, test rows). The test rows do not depend on `draw`."""
    rows = pd.read_csv(path, dtype=str, keep_default_na=False).sample(frac=1, random_state=0)
    return rows[test_count:].sample(train_count, random_state=draw), rows[:test_count]


def measure_draw(
    args: argparse.Namespace, name: str, draw: int, directory: Path
) -> dict[str, float]:
    task, session = args.data / f"{name}.toml", directory / f"{name}-{draw}.espalier"
    target = tomllib.loads(task.read_text(encoding="utf-8"))["target"]
    train, test = split_rows(args.data / f"{name}.csv", draw, args.train, args.test)
    train_path, test_path = directory / "train.csv", directory / "test.csv"
    (train.assign(**{target: ""}) if args.unlabelled else train).to_csv(train_path, index=False)
    test.drop(columns=target).to_csv(test_path, index=False)

    def grow_tree(*options: object) -> float:
        start = time.monotonic()
        command = ("grow", train_path, "--task", task, "--holdout", 0, "--no-reasons", *options)
        print(run_command(args.binary, *command, "-o", session, "--force"), flush=True)
        return time.monotonic() - start

    def compute_accuracy(*options: str) -> float:
        output = run_command(args.binary, "predict", session, test_path, *options)
        predicted = pd.read_csv(io.StringIO(output), dtype=str)["prediction"].to_numpy()
        return float((predicted == test[target].to_numpy()).mean())

    results = {"seconds to grow": grow_tree(*args.grow_options)}
    nodes = json.loads(run_command(args.binary, "show", session, "--json"))["nodes"]
    tests = [node["test"] for node in nodes if "question" in node.get("test", {})]
    results["questions"] = len(tests)
    if tests:
        results["first question's agreement"] = tests[0]["classifier"]["agreement"]
        results["accuracy, fast route"] = compute_accuracy("--fast")
    if not args.skip_model:
        results["accuracy"] = compute_accuracy()
    if args.opening:
        session = directory / f"{name}-{draw}-opening.espalier"
        grow_tree("--tests", "question", "--steps", 0, "--depth", 1)
        results["accuracy, opening question"] = compute_accuracy()
    cart = DecisionTreeClassifier(max_depth=CART_DEPTH, random_state=0)
    pipeline = make_pipeline(TfidfVectorizer(), cart).fit(train.iloc[:, 0], train[target])
    return results | {"TF-IDF with CART": float(pipeline.score(test.iloc[:, 0], test[target]))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("grow_options", nargs="*")
    parser.add_argument("--binary", type=Path, default=RELEASE_BINARY)
    parser.add_argument("--sets", default="diagnosis_text,deysi_spam,trec")
    parser.add_argument("--draws", default="0,1,2,3,4")
    parser.add_argument("--train", type=int, default=200)
    parser.add_argument("--test", type=int, default=100)
    parser.add_argument("--keep", type=Path, help="a directory in which to keep the sessions")
    parser.add_argument("--skip-model", action="store_true", help="score by the fast route only")
    parser.add_argument("--opening", action="store_true")
    parser.add_argument("--unlabelled", action="store_true")
    args = parser.parse_intermixed_args()
    draws = [int(draw) for draw in args.draws.split(",")]
    for name in args.sets.split(","):
        with tempfile.TemporaryDirectory() as temporary_directory:
            directory = args.keep or Path(temporary_directory)
            results = pd.DataFrame(
                [measure_draw(args, name, draw, directory) for draw in draws], draws
            )
        table = results.T.assign(mean=results.mean()).round(3)
        print(f"{name}\n{table.to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
