"""Accuracy and cost of trees over text, through the release binary's command line.

    python benches/text.py DATA_DIRECTORY [--sets trec] [--tests mentions] [--seeds 10]
    python benches/text.py DATA_DIRECTORY --no-table
    python benches/text.py DATA_DIRECTORY --encoding

The directory holds NAME.csv and NAME.toml for each set. Each seed draws disjoint training and test
rows at random. `--no-table` grows from the task file alone. `--encoding` times `predict` with
`similar` tests beside sentence-transformers.
"""

from __future__ import annotations

import argparse
import functools
import io
import json
import math
import re
import subprocess
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from cli import RELEASE_BINARY

ENCODER_NAME = "sentence-transformers/all-MiniLM-L6-v2"
# Both inputs have unit length, which scikit-learn's default of 1 regularises too strongly.
LOGISTIC_C = 10


@functools.cache
def load_peer_encoder() -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(ENCODER_NAME, device="cpu")


@functools.cache
def embed_rows(path: Path) -> npt.NDArray[np.float32]:
    """The peer's embedding of the first column of each row."""
    texts = pd.read_csv(path, dtype=str, keep_default_na=False).iloc[:, 0]
    return np.asarray(load_peer_encoder().encode(texts.tolist(), normalize_embeddings=True))


class Trial:
    """One set, split by one seed."""

    def __init__(self, args: argparse.Namespace, name: str, seed: int, directory: Path) -> None:
        self.args, self.task, self.session = args, args.data / f"{name}.toml", directory / "tree"
        self.target: str = tomllib.loads(self.task.read_text(encoding="utf-8"))["target"]
        self.table = args.data / f"{name}.csv"
        rows = pd.read_csv(self.table, dtype=str, keep_default_na=False)
        if args.train + args.test > len(rows):
            raise SystemExit(f"{name} has {len(rows)} rows, too few for --train and --test")
        rows = rows.sample(frac=1, random_state=seed)
        self.train, self.test = rows[: args.train], rows[-args.test :]
        self.stderr_lines: list[tuple[float, str]] = []
        self.files = directory / "train.csv", directory / "test.csv"
        training_rows = self.train.assign(**{self.target: ""}) if args.unlabelled else self.train
        training_rows.to_csv(self.files[0], index=False)
        self.test.drop(columns=self.target).to_csv(self.files[1], index=False)

    def run_espalier(self, *arguments: object) -> str:
        command = [str(word) for word in (self.args.binary, *arguments)]
        start, self.stderr_lines = time.monotonic(), []
        with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
            process = subprocess.Popen(
                command, stdout=output, stderr=subprocess.PIPE, encoding="utf-8"
            )
            for line in process.stderr or ():
                self.stderr_lines.append((time.monotonic() - start, line.strip()))
                if self.args.verbose:
                    print(f"{self.stderr_lines[-1][0]:6.1f} s  {line}", end="", flush=True)
            if process.wait() != 0:
                raise SystemExit(self.stderr_lines[-1][1])
            output.seek(0)
            return output.read()

    def get_question_times(self) -> dict[str, float]:
        """Each question that the last command tried, and when its first score came."""
        matches = (
            (re.search(r" rows for (.*\?)$", line), seconds)
            for seconds, line in reversed(self.stderr_lines)
        )
        return {match[1]: seconds for match, seconds in matches if match}

    def grow_tree(self, *options: object) -> str:
        session_options = ("--task", self.task, "--holdout", 0, "-o", self.session, "--force")
        options += ("--no-reasons",)
        self.session.unlink(missing_ok=True)
        return self.run_espalier("grow", self.files[0], *session_options, *options)

    def compute_accuracy(self, *options: object) -> float:
        output = io.StringIO(self.run_espalier("predict", self.session, self.files[1], *options))
        predicted = pd.read_csv(output, dtype=str)["prediction"].to_numpy()
        return float((predicted == self.test[self.target].to_numpy()).mean())

    def evaluate_peers(self) -> dict[str, float]:
        """The accuracy of standard classifiers on the first column."""
        labels = self.train[self.target], self.test[self.target]
        classifiers = {
            "TF-IDF with CART": DecisionTreeClassifier(max_depth=3, random_state=0),
            "TF-IDF with a logistic fit": LogisticRegression(C=LOGISTIC_C),
        }
        results = {}
        for name, classifier in classifiers.items():
            pipeline = make_pipeline(TfidfVectorizer(), classifier)
            pipeline.fit(self.train.iloc[:, 0], labels[0])
            results[name] = float(pipeline.score(self.test.iloc[:, 0], labels[1]))
        if self.args.embeddings:
            embeddings = embed_rows(self.table)
            logistic = LogisticRegression(C=LOGISTIC_C).fit(embeddings[self.train.index], labels[0])
            accuracy = logistic.score(embeddings[self.test.index], labels[1])
            results["embeddings with a logistic fit"] = float(accuracy)
        return results


def measure_growth(trial: Trial) -> dict[str, float]:
    args = trial.args
    options = ["--method", args.method]
    for name in ("depth", "tests", "steps"):
        options += [] if getattr(args, name) is None else [f"--{name}", getattr(args, name)]
    start = time.monotonic()
    outline = trial.grow_tree(*options, "--model", args.model, *["--no-cache"] * args.no_cache)
    seconds = time.monotonic() - start
    first_question_seconds = min(trial.get_question_times().values(), default=math.nan)
    if args.verbose:
        print(outline, flush=True)
    document = json.loads(trial.run_espalier("show", trial.session, "--json"))
    kinds = [node["test"]["kind"] for node in document["nodes"] if "test" in node]
    return {
        "accuracy": trial.compute_accuracy("--model", args.model),
        **trial.evaluate_peers(),
        "tests": len(kinds),
        "questions": kinds.count("question"),
        "uncached calls": document["usage"]["requests"],
        "seconds to a scored question": first_question_seconds,
        "seconds to grow": seconds,
    }


def measure_without_table(trial: Trial) -> dict[str, float]:
    """Grows from the task file alone, with the first column declared as its text."""
    task = trial.session.with_name("task.toml")
    feature = f'\n[features."{trial.test.columns[0]}"]\ntype = "text"\n'
    task.write_text(trial.task.read_text(encoding="utf-8") + feature, encoding="utf-8")
    options = ("--tests", "similar", "--no-reasons", "-o", trial.session, "--force")
    trial.run_espalier("grow", "--task", task, *options)
    return {"accuracy": trial.compute_accuracy()}


def compare_encoding(trial: Trial) -> dict[str, float]:
    """Neither side has a cached embedding. Only Espalier's time includes its start-up."""
    trial.grow_tree("--tests", "similar")
    peer = load_peer_encoder()
    peer.encode(["warm-up"])
    start = time.monotonic()
    trial.compute_accuracy("--no-cache")
    middle = time.monotonic()
    peer.encode(trial.test.iloc[:, 0].tolist())
    return {"predict": middle - start, "sentence-transformers": time.monotonic() - middle}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--binary", type=Path, default=RELEASE_BINARY)
    parser.add_argument("--sets", default="diagnosis_text,deysi_spam,trec,reviews")
    parser.add_argument("--tests")
    parser.add_argument("--model", default="local")
    parser.add_argument("--method", default="guided")
    defaults = {"train": 200, "test": 600, "depth": None, "seeds": 1, "steps": None}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    for name in ("encoding", "unlabelled", "no-table", "no-cache", "verbose"):
        parser.add_argument(f"--{name}", action="store_true")
    parser.add_argument("--embeddings", action="store_true", help="add the embedding peer")
    args = parser.parse_args()
    method = measure_growth
    if args.no_table:
        method = measure_without_table
    if args.encoding:
        method = compare_encoding
    for name in args.sets.split(","):
        with tempfile.TemporaryDirectory() as directory:
            trials = (Trial(args, name, seed, Path(directory)) for seed in range(args.seeds))
            results = pd.DataFrame(map(method, trials))
        summary = results.agg(["mean", "min", "max"]).T.round(3)
        print(f"{name}\n{summary.to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
