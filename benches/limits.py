"""Input past each stated limit, and growth below the limits. It needs Linux, pandas, pyarrow and pyreadstat.

    python benches/limits.py [--only refusals,growth]

Each refusal runs with 1 GB of memory and 10 s, and must end in a message that names its cause.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, repeat
from pathlib import Path

from cli import PROJECT_DIRECTORY, RELEASE_BINARY

FIXTURE_DIRECTORY = PROJECT_DIRECTORY / "tests/fixtures"
GROW_ARGUMENTS = "grow t --target y --model none -o s --force"
OPENING_BRACKETS, CLOSING_BRACKETS = "[" * 1_000_000, "]" * 1_000_000


def measure_command(
    binary: Path, line: str, limit_resources: bool = False
) -> tuple[float, int, int, str]:
    """Returns the elapsed seconds, the peak memory in MB, the exit code and stderr."""
    limit_prefix = ["prlimit", f"--data={1 << 30}", "timeout", "10"] if limit_resources else []
    with tempfile.TemporaryFile("w+", encoding="utf-8") as stderr:
        start = time.perf_counter()
        command = [*limit_prefix, str(binary), *line.split()]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        stderr.seek(0)
        return seconds, usage.ru_maxrss >> 10, os.waitstatus_to_exitcode(status), stderr.read()


def write_chunks(name: str, chunks: Iterable[str]) -> None:
    """Streams `chunks`, because a child's peak memory starts at its parent's."""
    with open(name, "w", encoding="utf-8") as file:
        file.writelines(chunks)


def generate_csv(
    rows: int = 5000, columns: int = 10, classes: int = 2, categories: int = 4, words: int = 0
) -> Iterator[str]:
    rng = random.Random(0)
    yield (
        "".join(f"x{index}," for index in range(columns)) + "kind," + "note," * (words > 0) + "y\n"
    )
    for _ in range(rows):
        values, kind = [rng.randrange(1000) for _ in range(columns)], rng.randrange(categories)
        label = (values[0] + values[1] + 200 * (kind % 2) + rng.randrange(800)) * classes // 3000
        note = [f"w{int(rng.paretovariate(0.3)) % 9973}" for _ in range(words)]
        cells = [*map(str, values), f"k{kind}", *[" ".join([f"s{label}", *note])] * (words > 0)]
        yield ",".join(cells) + f",c{label}\n"


def write_workbook(rows: Iterable[str], strings: Iterable[str] = ()) -> None:
    namespace = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def build_relationship(kind: str, target: str) -> list[str]:
        inner = f'<Relationship Id="a" Type="{namespace}/{kind}" Target="{target}"/>'
        return [f"<Relationships>{inner}</Relationships>"]

    sheet = f'<sheet name="s" sheetId="1" xmlns:r="{namespace}" r:id="a"/>'
    parts = {
        "_rels/.rels": build_relationship("officeDocument", "xl/workbook.xml"),
        "xl/workbook.xml": [f"<workbook><sheets>{sheet}</sheets></workbook>"],
        "xl/_rels/workbook.xml.rels": build_relationship("worksheet", "worksheets/s.xml"),
        "xl/sharedStrings.xml": chain(["<sst>"], strings, ["</sst>"]),
        "xl/worksheets/s.xml": chain(
            ["<worksheet><sheetData>"], rows, ["</sheetData></worksheet>"]
        ),
    }
    with zipfile.ZipFile("t", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, chunks in parts.items():
            with archive.open(name, "w", force_zip64=True) as part:
                for chunk in chunks:
                    part.write(chunk.encode())


def write_understated_workbook() -> None:
    """Unpacks to 1.5 GB, while its central directory gives every entry a size of 100 bytes."""
    write_workbook([], repeat(f"<si><t>{'x' * (1 << 20)}</t></si>", 1500))
    with zipfile.ZipFile("t", "a") as archive:
        for entry in archive.infolist():
            entry.file_size = 100
        archive.writestr("padding", "")


def write_repeated_ods() -> None:
    cell = '<table:table-cell office:value="1" table:number-columns-repeated="100"/>'
    row = f'<table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row>'
    with zipfile.ZipFile("t", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="s">{row}</table:table>')


def write_typed_file(columns: str, writer: str) -> None:
    """Uses another process, because a child's peak memory starts at its parent's."""
    script = f"import numpy, pandas, pyreadstat; frame = pandas.DataFrame({columns}); {writer}"
    subprocess.run([sys.executable, "-c", script], check=True)


def write_overstated_stata() -> None:
    """Its first table of value labels claims 2 GB."""
    head, tag, tail = (FIXTURE_DIRECTORY / "typed/t.dta").read_bytes().partition(b"<lbl>")
    Path("t").write_bytes(head + tag + b"\xff\xff\xff\x7f" + tail[4:])


def format_sheet_row(line: str) -> str:
    cells = (f'<c t="inlineStr"><is><t>{cell}</t></is></c>' for cell in line.strip().split(","))
    return f"<row>{''.join(cells)}</row>"


class EndlessReplyHandler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.send_response(200)
        self.end_headers()
        try:
            while True:
                self.wfile.write(b" " * 65536)
        except OSError:
            pass

    def log_message(self, format: str, *args: object) -> None:
        """Disables request logging."""


def measure_refusals(binary: Path) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), EndlessReplyHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    http_model = f"openai:mock --base-url http://127.0.0.1:{server.server_port}/v1"
    header = (FIXTURE_DIRECTORY / "v1.espalier").read_text("utf-8").split("\n")[0]
    tree = (FIXTURE_DIRECTORY / "v1.json").read_text("utf-8").rstrip()[:-1]
    task = "grow --task t --model none -o s --force"
    classes = "[classes]\na = ''\nb = ''\n[features.f]\ncategories = "
    megabyte = "x" * (1 << 20)
    wide_columns = "{f'x{index}': [1.0, 2.0] for index in range(2001)}"
    typed_writers = {"Parquet": "frame.to_parquet('t')"} | {
        name: f"pyreadstat.write_{name}(frame, 't')" for name in ("sav", "dta", "sas7bdat", "xport")
    }

    def build_text_writer(*chunks: Iterable[str]) -> Callable[[], None]:
        return lambda: write_chunks("t", chain(*chunks))

    def build_sparse_writer(start: str) -> Callable[[], None]:
        def write_input() -> None:
            write_chunks("t", [start])
            os.truncate("t", 3 << 30)

        return write_input

    cases: list[tuple[str, Callable[[], object], str, str]] = [
        (
            "2,001 columns",
            build_text_writer(generate_csv(50, 1999)),
            GROW_ARGUMENTS,
            "2000 columns",
        ),
        (
            "200,000 columns",
            build_text_writer(generate_csv(5, 200_000)),
            GROW_ARGUMENTS,
            "2000 columns",
        ),
        (
            "100,000 JSON keys",
            build_text_writer(f'{{"k{n}": 1}}\n' for n in range(100_000)),
            GROW_ARGUMENTS,
            "columns",
        ),
        (
            "16,000 sheet columns",
            lambda: write_workbook(map(format_sheet_row, generate_csv(400, 16_000))),
            GROW_ARGUMENTS,
            "columns",
        ),
        ("1,000 classes", build_text_writer(generate_csv(classes=1000)), GROW_ARGUMENTS, "classes"),
        (
            "100,000 categories",
            build_text_writer([classes, str(list(range(100_000)))]),
            task,
            "categories",
        ),
        (
            "a 2 MB cell",
            build_text_writer(generate_csv(50), ["1," * 10, megabyte * 2, ",c0\n"]),
            GROW_ARGUMENTS,
            "one cell",
        ),
        (
            "a 500 MB cell",
            build_text_writer(generate_csv(50), repeat(megabyte, 500)),
            GROW_ARGUMENTS,
            "one cell",
        ),
        ("a 3 GB table", build_sparse_writer("a,y\n1,2\n"), GROW_ARGUMENTS, "GB"),
        (
            "a workbook that unpacks to 3 GB",
            lambda: write_workbook([], repeat(f"<si><t>{megabyte}</t></si>", 3000)),
            GROW_ARGUMENTS,
            "expands",
        ),
        ("a workbook with false sizes", write_understated_workbook, GROW_ARGUMENTS, "workbook"),
        (
            "a shared string in 3,000 cells",
            lambda: write_workbook(
                repeat('<row><c t="s"><v>0</v></c></row>', 3000), [f"<si><t>{megabyte}</t></si>"]
            ),
            GROW_ARGUMENTS,
            "expands",
        ),
        ("an .ods cell repeated 10^8 times", write_repeated_ods, GROW_ARGUMENTS, "expands"),
        *[
            (
                f"2,001 columns, {name}",
                partial(write_typed_file, wide_columns, writer),
                GROW_ARGUMENTS,
                "2000 columns",
            )
            for name, writer in typed_writers.items()
        ],
        (
            "60 million cells of Parquet",
            partial(
                write_typed_file,
                "{name: numpy.zeros(30_000_000, 'int8') for name in 'xy'}",
                typed_writers["Parquet"],
            ),
            GROW_ARGUMENTS,
            "too many cells",
        ),
        (
            "a 2 MB cell of Parquet",
            partial(write_typed_file, "{'y': ['x' * (2 << 20)]}", typed_writers["Parquet"]),
            GROW_ARGUMENTS,
            "one cell",
        ),
        (
            "Parquet that expands to 400 MB",
            lambda: Path("t").write_bytes(
                (FIXTURE_DIRECTORY / "typed/expanding.parquet").read_bytes()
            ),
            GROW_ARGUMENTS,
            "declares more",
        ),
        ("Stata with a false length", write_overstated_stata, GROW_ARGUMENTS, "declares more"),
        ("a 3 GB session", build_sparse_writer(header), "show t", "GiB"),
        ("a 3 GB tree", build_sparse_writer(tree), "export t", "MiB"),
        ("depth 21", build_text_writer(generate_csv()), f"{GROW_ARGUMENTS} --depth 21", "1..=20"),
        (
            "51 rules",
            build_text_writer(generate_csv()),
            "distill t --target y --rules 51 -o s --force",
            "1..=50",
        ),
        (
            "a reply with no end",
            build_text_writer(generate_csv(50)),
            GROW_ARGUMENTS.replace("none", http_model),
            "8 MB",
        ),
        (
            "nesting in a table",
            build_text_writer(['{"y": ', OPENING_BRACKETS]),
            GROW_ARGUMENTS,
            "recursion",
        ),
        ("nesting in a task", build_text_writer([classes, OPENING_BRACKETS]), task, "nesting"),
        (
            "nesting in a tree",
            build_text_writer([tree, ', "asking": ', OPENING_BRACKETS, CLOSING_BRACKETS, "}"]),
            "export t",
            "recursion",
        ),
        (
            "nesting in a session",
            build_text_writer([header, '\n{"frame": ', OPENING_BRACKETS, "\n"]),
            "show t",
            "line 2",
        ),
    ]
    for name, write_input, line, expected_message in cases:
        write_input()
        seconds, peak_megabytes, exit_code, stderr = measure_command(
            binary, line, limit_resources=True
        )
        outcome = (
            "refused"
            if exit_code in (1, 2) and expected_message in stderr
            else f"WRONG ({exit_code})"
        )
        print(
            f"{name:34}{seconds:6.2f} s {peak_megabytes:5} MB  {outcome}: {stderr.strip()[-110:]!r}"
        )


def convert_to_json_lines(lines: Iterator[str]) -> Iterator[str]:
    names = next(lines).strip().split(",")
    return (json.dumps(dict(zip(names, line.strip().split(",")))) + "\n" for line in lines)


def measure_scaling(binary: Path) -> None:
    cases: list[tuple[str, int, Callable[[int], None]]] = [
        ("rows", 100_000, lambda n: write_chunks("t", generate_csv(rows=n))),
        ("columns", 190, lambda n: write_chunks("t", generate_csv(columns=n))),
        ("categories", 100, lambda n: write_chunks("t", generate_csv(rows=50_000, categories=n))),
        ("classes", 5, lambda n: write_chunks("t", generate_csv(classes=n))),
        ("texts", 5000, lambda n: write_chunks("t", generate_csv(rows=n, words=50))),
        ("words in a text", 200, lambda n: write_chunks("t", generate_csv(rows=2000, words=n))),
        (
            "rows of a workbook",
            20_000,
            lambda n: write_workbook(map(format_sheet_row, generate_csv(rows=n))),
        ),
        (
            "rows of JSON",
            20_000,
            lambda n: write_chunks("t", convert_to_json_lines(generate_csv(rows=n))),
        ),
    ]
    jobs = [GROW_ARGUMENTS, "predict s t", "eval s", "distill t --target y -o r --force"]

    def print_measurements(name: str, lines: list[str]) -> None:
        measurements = []
        for line in lines:
            seconds, peak_megabytes, exit_code, stderr = measure_command(binary, line)
            if exit_code != 0:
                raise SystemExit(f"{name}, {line}: {stderr}")
            measurements.append(f"{line.split()[0]} {seconds:6.2f} s {peak_megabytes:4} MB")
        print(f"{name:30}", " | ".join(measurements), flush=True)

    for name, base_size, write_input in cases:
        for size in (base_size, 10 * base_size):
            write_input(size)
            print_measurements(f"{size:,} {name}", jobs)
    write_chunks("t", generate_csv(rows=100_000))
    for depth in (7, 11, 20):
        options = f"--depth {depth} --conditions {2**depth - 1}"
        print_measurements(
            f"depth {depth}", [f"{GROW_ARGUMENTS} {options}", *jobs[1:3], "export s --draft"]
        )
    for rules in (5, 50):
        print_measurements(f"{rules} rules", [f"{jobs[3]} --rules {rules}", "predict r t"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=RELEASE_BINARY)
    parser.add_argument("--only", default="refusals,growth")
    args = parser.parse_args()
    binary = args.binary.resolve()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ |= {f"XDG_{kind}_HOME": directory for kind in ("CACHE", "CONFIG", "DATA")}
        for name, benchmark in {"refusals": measure_refusals, "growth": measure_scaling}.items():
            if name in args.only:
                benchmark(binary)


if __name__ == "__main__":
    main()
