"""Checks that each executable export gives `espalier predict`'s answers on its real engine.

    python tests/conformance.py target/debug/espalier [ENGINE ...]

The default engines need `duckdb` and `jsonschema`. See docs/formats.md for the others.
"""

from __future__ import annotations

import argparse
import csv
import functools
import io
import json
import re
import runpy
import sqlite3
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import jsonschema
from browser_form import score_with_form
from random_trees import Json, RandomTree
from typed_columns import BOOLEAN_STORAGE, TypedRandomTree

SCHEMA = json.loads((Path(__file__).parents[1] / "docs/tree.schema.json").read_text("utf-8"))
Rows = list[list[Any]]
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass
class ExportFixture:
    binary: str
    directory: Path
    sample: RandomTree
    is_typed: bool
    """Whether tables hold numbers as numbers, or everything as text."""

    def run_command(self, command: str, *args: str) -> str:
        arguments = [self.binary, command, str(self.directory / "tree.json"), *args]
        result = subprocess.run(arguments, capture_output=True, check=False)
        assert result.returncode == 0, result.stderr.decode()
        output = result.stdout.decode()
        assert not CONTROL_CHARACTER.search(output), f"{command} wrote a control character"
        return output

    def export_text(self, export_format: str, *args: str) -> str:
        return self.run_command("export", "--draft", "--format", export_format, *args)

    def export_file(self, export_format: str) -> str:
        path = self.directory / f"export.{export_format}"
        path.write_bytes(self.export_text(export_format).encode())
        return str(path)

    def predict_with_cli(self) -> Rows:
        (self.directory / "tree.json").write_text(json.dumps(self.sample.document), "utf-8")
        with (self.directory / "cases.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([self.sample.names, *self.sample.rows])
        text = self.run_command("predict", str(self.directory / "cases.csv"), "--allow-unfamiliar")
        header, *rows = csv.reader(io.StringIO(text, newline=""))
        assert header == self.sample.columns
        assert not any(row[0].startswith(("=", "@")) for row in rows), "a formula is live"
        return [[row[0].removeprefix("'"), *row[1:]] for row in rows]

    def build_table(self, is_typed: bool) -> tuple[list[str], Rows]:
        """Each column's SQL type, and the rows."""
        if isinstance(self.sample, TypedRandomTree):
            return self.sample.sql_types, self.sample.stored_rows
        numeric = [
            index == 0 or (is_typed and n in self.sample.numbers)
            for index, n in enumerate(self.sample.names)
        ]

        def parse_cell(text: str, is_number: bool) -> object:
            if text == "" and is_typed or is_number and text in ("NA", "?"):
                return None
            return float(text) if is_number else text

        sql_types = ["DOUBLE PRECISION" if is_number else "TEXT" for is_number in numeric]
        return sql_types, [list(map(parse_cell, row, numeric)) for row in self.sample.rows]

    def sort_result_rows(self, names: list[str], rows: Any) -> Rows:
        assert names == ["id", *self.sample.columns]
        return [list(row)[1:] for row in sorted(rows, key=lambda row: row[0])]


def score_with_database(fixture: ExportFixture, cursor: Any, placeholder: str) -> Rows:
    sql_types, rows = fixture.build_table(fixture.is_typed)
    quoted = ['"' + name.replace('"', '""') + '"' for name in fixture.sample.names]
    columns = [f"{name} {sql_type}" for name, sql_type in zip(quoted, sql_types)]
    cursor.execute(f"CREATE TEMPORARY TABLE cases ({', '.join(columns)})")
    values = ", ".join([f"({', '.join([placeholder] * len(columns))})"] * len(rows))
    cursor.execute(f"INSERT INTO cases VALUES {values}", [cell for row in rows for cell in row])
    cursor.execute(fixture.export_text("sql", "--keep", "id"))
    return fixture.sort_result_rows([column[0] for column in cursor.description], cursor.fetchall())


def score_with_postgres(fixture: ExportFixture) -> Rows:
    import psycopg

    # The server is named by the usual PGHOST, PGPORT and PGUSER.
    with psycopg.connect() as connection:
        return score_with_database(fixture, connection.cursor(), "%s")


@functools.cache
def get_spark_session() -> Any:
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    return builder.config("spark.driver.host", "127.0.0.1").getOrCreate()


def score_with_spark(fixture: ExportFixture) -> Rows:
    from pyspark.sql import types

    spark_types = {
        "BOOLEAN": types.BooleanType(),
        "DOUBLE PRECISION": types.DoubleType(),
        "INTEGER": types.IntegerType(),
        "REAL": types.FloatType(),
        "TEXT": types.StringType(),
    }
    sql_types, rows = fixture.build_table(fixture.is_typed)
    fields = [
        types.StructField(name, spark_types[sql_type])
        for name, sql_type in zip(fixture.sample.names, sql_types)
    ]
    get_spark_session().createDataFrame(rows, types.StructType(fields)).createOrReplaceTempView(
        "cases"
    )
    result = get_spark_session().sql(
        fixture.export_text("sql", "--keep", "id", "--dialect", "spark")
    )
    return fixture.sort_result_rows(result.columns, result.collect())


def score_with_function(
    fixture: ExportFixture, predict: Callable[[Json], Any], is_typed: bool
) -> Rows:
    results = [
        predict(dict(zip(fixture.sample.names, row))) for row in fixture.build_table(is_typed)[1]
    ]
    return [[result[name] for name in fixture.sample.columns] for result in results]


def score_with_pmml(fixture: ExportFixture, evaluate: Callable[[Json], Any]) -> Rows:
    # A feature of 0s and 1s is a double in PMML, whatever type the table stores it in.
    indicators = [f["name"] for f in fixture.sample.features if f.get("unit") == "whole"]
    numbers = {value: index for _, pair in BOOLEAN_STORAGE for index, value in enumerate(pair)}

    def predict_case(case: Json) -> Any:
        outputs = evaluate(case | {name: numbers.get(case[name]) for name in indicators})
        return {name.removesuffix(" (output)"): value for name, value in outputs.items()}

    return score_with_function(fixture, predict_case, True)


def score_with_pypmml(fixture: ExportFixture) -> Rows:
    from pypmml import Model

    model = Model.fromFile(fixture.export_file("pmml"))
    return score_with_pmml(fixture, lambda case: json.loads(model.predict(json.dumps([case])))[0])


def score_with_jpmml(fixture: ExportFixture) -> Rows:
    from jpmml_evaluator import make_evaluator

    return score_with_pmml(fixture, make_evaluator(fixture.export_file("pmml")).evaluate)


def score_with_browser(fixture: ExportFixture) -> Rows:
    cases = [dict(zip(fixture.sample.names, row)) for row in fixture.sample.rows]
    return score_with_form(fixture.export_text("html"), cases)


def score_with_json(fixture: ExportFixture) -> Rows:
    exported = fixture.export_text("json")
    jsonschema.validate(json.loads(exported), SCHEMA)
    fixture.sample.document = json.loads(exported)
    return fixture.predict_with_cli()


ENGINES: dict[str, Callable[[ExportFixture], Rows]] = {
    "sqlite": lambda fixture: score_with_database(
        fixture, sqlite3.connect(":memory:").cursor(), "?"
    ),
    "duckdb": lambda fixture: score_with_database(fixture, duckdb.connect(), "?"),
    "python": lambda fixture: score_with_function(
        fixture, runpy.run_path(fixture.export_file("python"))["predict"], fixture.is_typed
    ),
    "json": score_with_json,
    "postgres": score_with_postgres,
    "spark": score_with_spark,
    "pmml": score_with_pypmml,
    "jpmml": score_with_jpmml,
    "browser": score_with_browser,
}


def are_rows_equal(expected: list[Any], actual: list[Any]) -> bool:
    are_probs_close = all(
        abs(float(a) - float(b)) < 1e-12 for a, b in zip(expected[1:-1], actual[1:-1], strict=True)
    )
    return are_probs_close and expected[0] == actual[0] and expected[-1] == str(actual[-1] or "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("engines", nargs="*", default=list(ENGINES)[:4], help=", ".join(ENGINES))
    parser.add_argument("--trees", type=int, default=40)
    args = parser.parse_args()
    row_counts = dict.fromkeys(args.engines, 0)
    samples = [(seed, RandomTree(seed)) for seed in range(args.trees)]
    samples += [(seed, TypedRandomTree(seed)) for seed in range(args.trees // 2)]
    for seed, sample in samples:
        with tempfile.TemporaryDirectory() as directory:
            fixture = ExportFixture(args.binary, Path(directory), sample, is_typed=seed % 2 == 0)
            expected = fixture.predict_with_cli()
            for engine in args.engines:
                if engine == "browser" and isinstance(sample, TypedRandomTree):
                    continue  # A form has no storage types.
                row_counts[engine] += len(expected)
                for case, a, b in zip(
                    fixture.sample.rows, expected, ENGINES[engine](fixture), strict=True
                ):
                    assert are_rows_equal(a, b), f"{engine}, seed {seed}: {case} gives {b}, not {a}"
    for engine, row_count in row_counts.items():
        print(f"{engine} agreed with predict on {row_count} rows")


if __name__ == "__main__":
    main()
