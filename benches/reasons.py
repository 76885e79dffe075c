"""Prints the model's sentence for each split of default trees, for reading, and counts them.

    python benches/reasons.py DATA_DIRECTORY [--tables diabetes,heart] [--labels 0]

Runs the embedded model. A sentence that is already in the cache takes no time.
"""

from __future__ import annotations

import argparse
import csv
import json
import tempfile
import time
import tomllib
from pathlib import Path

from cli import RELEASE_BINARY, run_command


def write_table(source: Path, destination: Path, target: str, label_count: int) -> None:
    """Copies `source`, with the labels after the first `label_count` rows left empty."""
    with source.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows[label_count:]:
        row[target] = ""
    with destination.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def report_table(binary: Path, data: Path, name: str, label_count: int, directory: Path) -> None:
    task_path, table_path = data / f"{name}.toml", directory / f"{name}.csv"
    session = directory / f"{name}.espalier"
    target = tomllib.loads(task_path.read_text(encoding="utf-8"))["target"]
    write_table(data / f"{name}.csv", table_path, target, label_count)
    run_command(binary, "grow", table_path, "--task", task_path, "-o", session, "--no-reasons")
    start = time.perf_counter()
    run_command(binary, "grow", session)
    seconds = time.perf_counter() - start
    tree = json.loads(run_command(binary, "export", session, "--draft"))
    splits = [node for node in tree["nodes"] if node.get("test")]
    for node in splits:
        explanation = node.get("explanation", {"association": {"values": ""}, "text": "none"})
        values = explanation["association"]["values"]
        print(f"  {node['id']} {node['test']['feature']} {values}: {explanation['text']}")
    explained_count = sum("explanation" in node for node in splits)
    print(f"{name}: {explained_count} of {len(splits)} splits explained in {seconds:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", default="diabetes,heart,credit,hepatitis,weather")
    parser.add_argument("--labels", type=int, default=0)
    parser.add_argument("--binary", type=Path, default=RELEASE_BINARY)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        for name in args.tables.split(","):
            report_table(args.binary, args.data, name, args.labels, Path(directory))


if __name__ == "__main__":
    main()
