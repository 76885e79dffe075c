"""Large made-up tables, file to file, beside polars with one LightGBM tree. It needs a Unix system.

    python benches/scale.py DIRECTORY [--rows 1000000] [--only grow,predict,distill,stream]

The directory takes the tables (1.5 GB with the longest) and keeps them for the next run. The peers
are timed inside this process, so their imports are free; Espalier is timed with its start-up. The
peer's tree has as many leaves as Espalier's, and both predict from their exported model files.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb
import lightgbm
import numpy as np
import polars as pl

from cli import RELEASE_BINARY, run_command

# A fresh, small parent, because a child's peak memory starts at its parent's.
PEAK_MEMORY_SCRIPT = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
REGIONS = ["north", "south", "east", "west"]


def generate_table(directory: Path, rows: int, numeric_count: int, category_count: int) -> Path:
    """Numbers with 0 to 2 decimals, and categories, with a noisy label that has an interaction."""
    path = directory / f"{rows}x{numeric_count}+{category_count}.csv"
    if not path.exists():
        rng = np.random.default_rng(0)
        numbers = [rng.normal(50, 15, rows).round(index % 3) for index in range(numeric_count)]
        categories = [rng.choice(REGIONS, rows) for _ in range(category_count)]
        log_odds = (numbers[0] - 50) / 12 - 2 * ((numbers[1] > 55) & (numbers[2] < 50))
        log_odds += 1.5 * (categories[0] == "north") if categories else (numbers[3] - 50) / 30
        columns = {f"x{index}": values for index, values in enumerate(numbers)}
        columns |= {f"c{index}": values for index, values in enumerate(categories)}
        labels = np.where(rng.logistic(size=rows) < log_odds, "yes", "no")
        pl.DataFrame(columns | {"label": labels}).write_csv(path)
    return path


def print_best_times(
    output_path: Path, jobs: dict[str, Callable[[], object]], repeats: int = 5
) -> None:
    """The jobs take turns, so that they share any other load. Each writes a new `output_path`."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            output_path.unlink(missing_ok=True)
            os.sync()
            start = time.perf_counter()
            job()
            seconds[name].append(time.perf_counter() - start)
    for name, times in seconds.items():
        print(f"  {name:36}{min(times):8.3f} s, median {np.median(times):.3f} s", flush=True)


@dataclass
class Peer:
    data_path: Path
    leaf_count: int

    def read_table(self) -> tuple[np.ndarray, list[int], pl.Series]:
        """The feature matrix, the indices of its categorical columns, and the labels."""
        frame = pl.read_csv(self.data_path)
        labels = frame.drop_in_place("label")
        indices = [index for index, dtype in enumerate(frame.dtypes) if dtype == pl.String]
        codes = pl.col(pl.String).cast(pl.Enum(REGIONS)).to_physical()
        return frame.with_columns(codes).to_numpy(), indices, labels

    def fit_tree(self, model_path: Path) -> None:
        features, category_indices, labels = self.read_table()
        dataset = lightgbm.Dataset(
            features, (labels == "yes").to_numpy(), categorical_feature=category_indices
        )
        parameters = {
            "objective": "binary",
            "num_leaves": self.leaf_count,
            "learning_rate": 1,
            "verbose": -1,
        }
        lightgbm.train(parameters, dataset, num_boost_round=1).save_model(model_path)

    def write_predictions(self, model_path: Path, output_path: Path) -> None:
        probabilities = lightgbm.Booster(model_file=model_path).predict(self.read_table()[0])
        p_yes = pl.col("p_yes")
        prediction = pl.when(p_yes > 0.5).then(pl.lit("yes")).otherwise(pl.lit("no"))
        frame = pl.DataFrame({"p_yes": probabilities})
        frame.select(prediction=prediction, p_yes=p_yes, p_no=1 - p_yes).write_csv(output_path)


def compare_with_peers(args: argparse.Namespace, data_path: Path) -> None:
    session_path, tree_path, model_path, output_path = (
        args.directory / name for name in ("s.espalier", "tree.json", "lightgbm.txt", "output")
    )
    grow = (args.binary, "grow", data_path, "--target", "label", "--model", "none", "--holdout", 0)
    run_command(*grow, "-o", session_path, "--force")
    run_command(args.binary, "export", session_path, "--draft", "-o", tree_path, "--force")
    nodes = json.loads(tree_path.read_text("utf-8"))["nodes"]
    peer = Peer(data_path, leaf_count=(len(nodes) + 1) // 2)
    peer.fit_tree(model_path)
    print(f"{data_path.name}, {data_path.stat().st_size / 1e6:.0f} MB, {peer.leaf_count} leaves")
    if "grow" in args.only:
        print_best_times(
            output_path,
            {
                "grow --model none": lambda: run_command(*grow, "-o", output_path),
                "polars and LightGBM, fit": lambda: peer.fit_tree(output_path),
            },
        )
    if "predict" in args.only:
        query = run_command(args.binary, "export", tree_path, "--draft", "--format", "sql")
        duckdb.read_csv(str(data_path)).create_view("cases")
        print_best_times(
            output_path,
            {
                "predict": lambda: run_command(
                    args.binary, "predict", tree_path, data_path, "-o", output_path
                ),
                "polars and LightGBM, predict": lambda: peer.write_predictions(
                    model_path, output_path
                ),
                "DuckDB on the exported SQL": lambda: duckdb.execute(
                    f"COPY ({query}) TO '{output_path}' (FORMAT csv)"
                ),
            },
        )


def measure_streaming(args: argparse.Namespace, data_path: Path) -> None:
    """Predicts for ten copies of `data_path`, with the tree that was last exported."""
    long_path, output_path = data_path.with_suffix(".10.csv"), args.directory / "output"
    if not long_path.exists():
        with long_path.open("wb") as target:
            for copy_index in range(10):
                with data_path.open("rb") as source:
                    target.write(source.readline() * (copy_index == 0))
                    shutil.copyfileobj(source, target)
    predict = [args.binary, "predict", args.directory / "tree.json", long_path, "-o", output_path]

    def predict_and_print_memory() -> None:
        kilobytes = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY_SCRIPT, *predict])
        print(f"  peak memory {int(kilobytes) >> 10} MB")

    print_best_times(output_path, {"predict, ten times the rows": predict_and_print_memory}, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--binary", default=RELEASE_BINARY)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--only", default="grow,predict,distill,stream")
    args = parser.parse_args()
    args.directory.mkdir(parents=True, exist_ok=True)
    for numeric_count, category_count in [(8, 0), (17, 3)]:
        data_path = generate_table(args.directory, args.rows, numeric_count, category_count)
        compare_with_peers(args, data_path)
    if "stream" in args.only:
        measure_streaming(args, data_path)
    if "distill" in args.only:
        wide_path, output_path = (
            generate_table(args.directory, 100_000, 27, 3),
            args.directory / "output",
        )
        distill = (
            args.binary,
            "distill",
            wide_path,
            "--target",
            "label",
            "--holdout",
            0,
            "-o",
            output_path,
        )
        print_best_times(output_path, {"distill, 100,000 by 30": lambda: run_command(*distill)})


if __name__ == "__main__":
    main()
