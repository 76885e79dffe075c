"""Runs the Agentic Classification Tree's own code against a server on this machine.

    OPENAI_BASE_URL=http://127.0.0.1:PORT/v1 OPENAI_API_KEY=none \\
        python benches/act.py ACT_DIRECTORY DATA.csv --model NAME --train 200

ACT_DIRECTORY is a checkout of github.com/axa-rev-research/ACT, with its requirements installed. The
file has a text column and then one of two classes, and is split as in `questions.py`.
"""

from __future__ import annotations

import argparse
import importlib
import sys
import tempfile
import time
from pathlib import Path

from questions import split_rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("act", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", required=True)
    for name, default in {"train": 200, "test": 100, "depth": 3, "steps": 3, "threads": 4}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    sys.path[:0] = [str(args.act), str(args.act / "act_src")]
    textgrad, functions = map(importlib.import_module, ["textgrad", "functions"])
    # It counts tokens only for a log line, with a vocabulary that it would have to download.
    vars(functions.ah)["count_tokens"] = lambda text: len(text.split())
    # Its loss looks for this function in the wrong module.
    vars(functions.ah)["remove_article_from_data_type"] = functions.fp.remove_article_from_data_type
    engine = textgrad.get_engine(f"openai-{args.model}")
    textgrad.set_backward_engine(engine, override=True)

    train, test = split_rows(args.data, 0, args.train, args.test)
    positive_label = max(train.iloc[:, 1])
    train_labels, test_labels = (
        ["yes" if label == positive_label else "no" for label in rows.iloc[:, 1]]
        for rows in (train, test)
    )
    wording = {"keyword": "characteristic", "data_type": "a text"}
    tree, start = functions.CARTAgent(engine, max_depth=args.depth), time.monotonic()
    # Apart from the depth and the steps, these are the defaults of its command line.
    with tempfile.TemporaryDirectory() as directory:
        tree.fit(
            list(train.iloc[:, 0]),
            train_labels,
            engine,
            max_steps_per_node=args.steps,
            max_depth=args.depth,
            path="root",
            max_workers=args.threads,
            max_logical_ops=2,
            max_examples_per_group=50,
            two_stage_training=False,
            start_opt_constraints="exploring",
            stop_min_samples=10,
            min_gini=0.01,
            checkpoint_dir=directory,
            checkpoint_frequency=5,
            train_run_name="benchmark",
            save_checkpoint=False,
            **wording,
        )
    print(f"{time.monotonic() - start:.0f} s to grow; root: {tree.root.prompt}", flush=True)
    correct_count = 0
    for text, label in zip(test.iloc[:, 0], test_labels, strict=True):
        case = textgrad.Variable(text, requires_grad=False, role_description="the text")
        correct_count += tree.forward(case, **wording).value == label
    print(f"accuracy {correct_count / len(test):.3f} on {len(test)} rows")


if __name__ == "__main__":
    main()
