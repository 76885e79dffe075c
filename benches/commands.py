"""Times every command that needs no model, on the command line and on the screen.

    python benches/commands.py [--tables small,long,wide,classes] [--parts cli,screen]

On the screen each key is timed to its first frame, and then until the program is idle.
"""

from __future__ import annotations

import argparse
import os
import select
import shutil
import tempfile
import time
from pathlib import Path

import pandas as pd

from cli import RELEASE_BINARY, run_command
from limits import generate_csv, write_chunks
from screen import Terminal

TABLES = {
    "small": {"rows": 1000},
    "long": {"rows": 1_000_000},
    "wide": {"rows": 10_000, "columns": 1998},
    "classes": {"rows": 5000, "classes": 50},
}
GROW = "grow t.csv --target y --holdout 0 -o s.espalier --force"
EXPORT_FORMATS = ["json", "sql", "python", "pmml", "html", "one-page", "mermaid"]
COMMANDS = {
    "grow": GROW,
    "grow --tests points": "grow t.csv --target y --tests points -o p.espalier --force",
    "distill": "distill t.csv --target y -o r.espalier --force",
    "show": "show s.espalier",
    "predict": "predict s.espalier t.csv -o p.csv --force",
    "eval": "eval s.espalier",
    "eval --cv 5": "eval s.espalier --cv 5",
    "drift": "drift s.espalier t.csv",
    "calibrate": "calibrate s.espalier",
    "refine": "refine s.espalier",
    "comment": "comment s.espalier --node 1 --by tester why",
    "review": "review s.espalier",
    "approve": "approve s.espalier --by tester",
} | {f"export {name}": f"export s.espalier --format {name}" for name in EXPORT_FORMATS}
KEYS = {
    "move": "j",
    "diagram": "d",
    "edit menu": "e",
    "change the cut": "C",
    "force a feature": "f",
    "derive a feature": "=",
    "beliefs": "b",
    "size": "z",
    "rows": "w",
    "try a case": "t",
    "history": "H",
    "metrics": "m",
    "approve tree": "A",
    "rules": "B",
    "veto": "v\r",
    "undo": "u",
    "calibrate": "c",
    "refine": "r",
    "regrow": "R",
    "prune": "x",
}
IDLE_SECONDS = 0.15


def measure_commands() -> dict[str, float]:
    seconds = {}
    for name, line in COMMANDS.items():
        start = time.perf_counter()
        run_command(RELEASE_BINARY, *line.split(), "--model", "none")
        seconds[name] = time.perf_counter() - start
    return seconds


def wait_until_idle(terminal: Terminal) -> float:
    """Seconds from the last key to the last output before the program stopped using the CPU."""
    last_output_time = terminal.sent_time
    while True:
        ticks = terminal.read_cpu_ticks()
        if select.select([terminal.master], [], [], IDLE_SECONDS)[0]:
            last_output_time = time.perf_counter()
            terminal.stream.feed(os.read(terminal.master, 1 << 16))
        elif terminal.read_cpu_ticks() == ticks:
            return last_output_time - terminal.sent_time


def measure_keys() -> tuple[dict[str, float], dict[str, float]]:
    """Milliseconds to each key's first frame, and seconds until its work is done."""
    run_command(RELEASE_BINARY, *GROW.split(), "--model", "none")
    terminal = Terminal(Path.cwd(), "s.espalier", "--model", "none")
    first_frames = {"open": 1000 * terminal.wait_for_pattern("all cases")}
    totals = {"open": wait_until_idle(terminal)}
    for name, keys in KEYS.items():
        before = terminal.get_text()
        first_frames[name] = 1000 * terminal.send_keys(keys[0]).wait_until(before.__ne__)
        if keys[1:]:
            terminal.send_keys(keys[1:])
        totals[name] = wait_until_idle(terminal)
        for key in ["\x1b", "\x1b", "\x1b[H"]:
            wait_until_idle(terminal.send_keys(key))
    terminal.close()
    return first_frames, totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", default=",".join(TABLES))
    parser.add_argument("--parts", default="cli,screen")
    args = parser.parse_args()
    commands, first_frames, totals = {}, {}, {}
    for table in args.tables.split(","):
        directory = tempfile.mkdtemp()
        os.chdir(directory)
        os.environ.update(XDG_DATA_HOME=directory, XDG_CONFIG_HOME=directory)
        write_chunks("t.csv", generate_csv(**TABLES[table]))
        if "cli" in args.parts:
            commands[table] = measure_commands()
        if "screen" in args.parts:
            first_frames[table], totals[table] = measure_keys()
        shutil.rmtree(directory)
    results = {"command, s": commands, "first frame, ms": first_frames, "until idle, s": totals}
    for title, columns in results.items():
        if columns:
            print(title, pd.DataFrame(columns).round(2).to_string(), sep="\n")


if __name__ == "__main__":
    main()
