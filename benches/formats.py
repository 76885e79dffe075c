"""`predict` on one made-up table in each file format, beside its fastest reader with LightGBM.

    python benches/formats.py DIRECTORY [--rows 200000]

It also needs pyarrow, pyreadstat, fastexcel and xlsxwriter. Each reader is given only the tested
columns, and every format must give the predictions of the CSV file.
"""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import lightgbm
import pandas as pd
import polars as pl
import pyreadstat

from cli import RELEASE_BINARY, run_command
from scale import REGIONS, generate_table, print_best_times

Reader = Callable[[Path, list[str]], pl.DataFrame]


def build_readstat_reader(read: Callable[..., tuple[pl.DataFrame, object]]) -> Reader:
    return lambda path, names: read(path, usecols=names, output_format="polars")[0]


def read_csv(path: Path, names: list[str]) -> pl.DataFrame:
    return pl.read_csv(path, columns=names)


FORMATS: dict[str, tuple[Callable[[pl.DataFrame, Path], object], Reader]] = {
    "csv": (pl.DataFrame.write_csv, read_csv),
    "quoted.csv": (partial(pl.DataFrame.write_csv, quote_style="non_numeric"), read_csv),
    "jsonl": (
        pl.DataFrame.write_ndjson,
        lambda path, names: pl.scan_ndjson(path).select(names).collect(),
    ),
    "xlsx": (pl.DataFrame.write_excel, lambda path, names: pl.read_excel(path, columns=names)),
    "parquet": (
        pl.DataFrame.write_parquet,
        lambda path, names: pl.read_parquet(path, columns=names),
    ),
    "sav": (pyreadstat.write_sav, build_readstat_reader(pyreadstat.read_sav)),
    "dta": (
        pyreadstat.write_dta,
        lambda path, names: pl.from_pandas(pd.read_stata(path, columns=names)),
    ),
    "sas7bdat": (pyreadstat.write_sas7bdat, build_readstat_reader(pyreadstat.read_sas7bdat)),
    "xpt": (pyreadstat.write_xport, build_readstat_reader(pyreadstat.read_xport)),
}


def encode_features(frame: pl.DataFrame) -> object:
    return frame.with_columns(pl.col(pl.String).cast(pl.Enum(REGIONS)).to_physical()).to_numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--rows", type=int, default=200_000)
    args = parser.parse_args()
    args.directory.mkdir(parents=True, exist_ok=True)
    source_path = generate_table(args.directory, args.rows, 10, 2)
    session_path, tree_path, output_path = (
        args.directory / name for name in ("s.espalier", "tree.json", "output")
    )
    grow = ("--target", "label", "--model", "none", "-o", session_path, "--force")
    run_command(RELEASE_BINARY, "grow", source_path, *grow)
    run_command(RELEASE_BINARY, "export", session_path, "--draft", "-o", tree_path, "--force")
    nodes = json.loads(tree_path.read_text("utf-8"))["nodes"]
    names = sorted({node["test"]["feature"] for node in nodes if node.get("test")})
    frame = pl.read_csv(source_path)
    dataset = lightgbm.Dataset(encode_features(frame[names]), (frame["label"] == "yes").to_numpy())
    parameters = {"objective": "binary", "num_leaves": (len(nodes) + 1) // 2, "verbose": -1}
    booster = lightgbm.train(parameters, dataset, num_boost_round=1)
    expected = run_command(RELEASE_BINARY, "predict", tree_path, source_path)

    def predict_with_peer(read: Reader, path: Path) -> None:
        p_yes = booster.predict(encode_features(read(path, names)[names]))
        pl.DataFrame({"p_yes": p_yes}).write_csv(output_path)

    for suffix, (write, read) in FORMATS.items():
        path = args.directory / f"{args.rows}.{suffix}"
        if not path.exists():
            write(frame, path)
        predict = partial(run_command, RELEASE_BINARY, "predict", tree_path, path)
        if predict() != expected:
            raise SystemExit(f"{path} gives other predictions than {source_path}")
        start = time.perf_counter()
        run_command(RELEASE_BINARY, "grow", path, *grow)
        print(
            f"{suffix}, {path.stat().st_size / 1e6:.0f} MB: grow {time.perf_counter() - start:.2f} s"
        )
        jobs: dict[str, Callable[[], object]] = {
            "predict": partial(predict, "-o", output_path),
            "the reader and LightGBM": partial(predict_with_peer, read, path),
        }
        print_best_times(output_path, jobs, repeats=3)


if __name__ == "__main__":
    main()
