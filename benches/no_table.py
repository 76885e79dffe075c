"""Thresholds and decoy features in the default trees that are grown without a table.

    python benches/no_table.py {tuning,test,retest} [--binary PATH]

The tasks are in no_table_tasks.toml. A threshold is correct if it is within 15% of one of its
feature's established cut-offs. A feature's first threshold is the one at its lowest node id.
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

from cli import RELEASE_BINARY, run_command

TOLERANCE = 0.15

JsonObject = dict[str, Any]


def format_task_file(task: JsonObject) -> str:
    lines = [f"{key} = {json.dumps(task[key])}" for key in ("goal", "case")]
    lines += ["[classes]", "yes = {!r}\nno = {!r}".format(*task["phrases"])]
    for name, values in (task["features"] | task["decoys"]).items():
        lines.append(f"[features.{json.dumps(name)}]")
        if isinstance(values[1], str):
            lines.append(f"categories = {json.dumps(values)}")
        else:
            lines += [f"description = {json.dumps(values[0])}", f"range = {values[1:3]}"]
    return "\n".join(lines)


def grow_nodes(args: argparse.Namespace, task: JsonObject) -> list[JsonObject]:
    """The nodes of the task's tree, by ascending id."""
    with tempfile.TemporaryDirectory() as directory:
        task_path, session_path = Path(directory, "task.toml"), Path(directory, "s.espalier")
        task_path.write_text(format_task_file(task), "utf-8")
        options = ["--task", task_path, "-o", session_path, "--no-reasons"]
        run_command(args.binary, "grow", *options)
        document = json.loads(run_command(args.binary, "show", session_path, "--json"))
    return sorted(document["nodes"], key=lambda node: node["id"])


def count_outcomes(task: JsonObject, nodes: list[JsonObject]) -> Counter[str]:
    tests = [node["test"] for node in nodes if node.get("test")]
    beliefs = {belief["feature"]: belief for belief in nodes[0]["beliefs"]}
    counts = Counter({"trees": 1, "splits": len(tests)})
    counts["trees with a decoy"] = int(any(test["feature"] in task["decoys"] for test in tests))
    counts["trees with one decision"] = int(len({n.get("decision") for n in nodes} - {None}) == 1)
    for name, values in task["features"].items():
        counts["real features dismissed"] += beliefs[name].get("irrelevant", False)
        if isinstance(values[1], str):
            continue
        thresholds = [test["threshold"] for test in tests if test["feature"] == name]
        are_correct = [
            any(abs(threshold - cut_off) <= TOLERANCE * abs(cut_off) for cut_off in values[3:])
            for threshold in thresholds
        ]
        is_claimed = "cut_off" in beliefs[name].get("reference", {})
        counts["numbers"] += 1
        for kind, outcomes in [
            ("thresholds", are_correct),
            ("first thresholds", are_correct[:1]),
            ("first thresholds called established", are_correct[:is_claimed]),
        ]:
            counts[kind] += len(outcomes)
            counts[f"correct {kind}"] += sum(outcomes)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", choices=["tuning", "test", "retest"])
    parser.add_argument("--binary", type=Path, default=RELEASE_BINARY)
    args = parser.parse_args()
    tasks = tomllib.loads(Path(__file__).with_name("no_table_tasks.toml").read_text("utf-8"))
    totals: Counter[str] = Counter()
    for name, task in tasks[args.group].items():
        start = time.monotonic()
        nodes = grow_nodes(args, task)
        tests = [node["test"] for node in nodes if node.get("test")]
        labels = Counter(f"{test['feature']} {test.get('threshold', '')}".strip() for test in tests)
        print(f"{name} ({time.monotonic() - start:.0f} s): {dict(labels)}", flush=True)
        totals.update(count_outcomes(task, nodes))
    for name, count in totals.items():
        print(f"{name}: {count}")


if __name__ == "__main__":
    main()
