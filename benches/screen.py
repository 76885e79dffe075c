"""TUI latency, measured on the release binary through a pseudo-terminal.

    python benches/screen.py DATA_DIRECTORY [--parts start,large,edit,journal,live,wide]

Needs numpy, pandas and pyte, and Linux's /proc. `large`, `live` and `wide` run the embedded model.
"""

from __future__ import annotations

import argparse
import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import tempfile
import termios
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyte

from cli import RELEASE_BINARY

COLUMNS, ROWS = 140, 40


class Terminal:
    """The program on a pseudo-terminal. Times are taken when bytes arrive, before parsing them."""

    def __init__(self, directory: Path, *arguments: str) -> None:
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        self.screen = pyte.Screen(COLUMNS, ROWS)
        self.stream = pyte.ByteStream(self.screen)
        self.sent_time = time.perf_counter()
        self.process = subprocess.Popen(
            [RELEASE_BINARY, *arguments],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            cwd=directory,
            start_new_session=True,
        )
        os.close(slave)

    def send_keys(self, keys: str) -> Terminal:
        self.sent_time = time.perf_counter()
        os.write(self.master, keys.encode())
        return self

    def get_text(self) -> str:
        return "\n".join(self.screen.display)

    def wait_until(self, predicate: Callable[[str], object]) -> float:
        """Seconds from the last key, or from starting, until `predicate` holds for the screen."""
        while True:
            if not select.select([self.master], [], [], 60)[0]:
                raise TimeoutError(self.get_text())
            chunk, arrival_time = b"", 0.0
            while select.select([self.master], [], [], 0.002)[0]:
                chunk += os.read(self.master, 1 << 16)
                arrival_time = time.perf_counter()
            self.stream.feed(chunk)
            if predicate(self.get_text()):
                return arrival_time - self.sent_time

    def wait_for_pattern(self, pattern: str) -> float:
        return self.wait_until(lambda text: re.search(pattern, text))

    def read_proc_file(self, name: str) -> str:
        return Path(f"/proc/{self.process.pid}/{name}").read_text(encoding="utf-8")

    def read_cpu_ticks(self) -> int:
        return sum(int(field) for field in self.read_proc_file("stat").split()[13:15])

    def read_peak_gigabytes(self) -> float:
        return int(self.read_proc_file("status").split("VmHWM:")[1].split()[0]) / 1e6

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.master)


def print_percentiles(description: str, seconds: list[float]) -> None:
    median, p99 = np.percentile(seconds, [50, 99]) * 1000
    print(f"{description}: median {median:.1f} ms, 99th percentile {p99:.1f} ms, of {len(seconds)}")


def write_table(path: Path, rows: int, features: int, labelled: bool = True) -> None:
    rng = np.random.default_rng(0)
    values = rng.normal(50, 15, (rows, features)).round(1)
    log_odds = (values[:, :10] - 50).sum(axis=1) / 25 + rng.logistic(size=rows)
    frame = pd.DataFrame(values, columns=[f"marker_{index}" for index in range(features)])
    frame["outcome"] = np.where(log_odds > 0, "ill", "well")
    if not labelled:
        frame.loc[8:, "outcome"] = ""
    frame.to_csv(path, index=False)


def grow_session(directory: Path, rows: int, depth: int) -> str:
    name = f"{rows}-{depth}"
    write_table(directory / f"{name}.csv", rows, 20)
    size = f"--depth {depth} --conditions {2**depth - 1}"
    line = f"grow {name}.csv --target outcome --model none {size} -o {name}.espalier"
    subprocess.run([RELEASE_BINARY, *line.split()], cwd=directory, check=True, capture_output=True)
    return f"{name}.espalier"


def measure_opening_times(directory: Path, expected_text: str, *arguments: str) -> list[float]:
    times = []
    for _ in range(10):
        terminal = Terminal(directory, *arguments)
        times.append(terminal.wait_for_pattern(expected_text))
        terminal.close()
    return times


def measure_startup(directory: Path, _: Path) -> None:
    print_percentiles("first frame", measure_opening_times(directory, "Open a file"))
    terminal = Terminal(directory, grow_session(directory, 1000, 4))
    terminal.wait_for_pattern("800 working")
    time.sleep(0.5)
    before = terminal.read_cpu_ticks()
    time.sleep(3)
    print(f"idle for 3 s: {terminal.read_cpu_ticks() - before} clock ticks of CPU")
    terminal.close()


def get_selected_node(text: str) -> str:
    return "".join(re.findall(r"Node (\d+):", text)[:1])


def select_next_node(terminal: Terminal) -> float:
    before = get_selected_node(terminal.get_text())
    return terminal.send_keys("j").wait_until(lambda text: get_selected_node(text) != before)


def measure_large_tree(directory: Path, _: Path) -> None:
    session = grow_session(directory, 1_000_000, 10)
    tree_json = subprocess.check_output([RELEASE_BINARY, "show", session, "--json"], cwd=directory)
    terminal = Terminal(directory, session, "--no-cache")
    terminal.wait_for_pattern("800000 working")
    # Regrowing one leaf makes the model survey every feature.
    terminal.send_keys("\x1b[FR\x1b[H").wait_for_pattern(r"[1-9]\d* calls")
    times: list[float] = []
    while len(times) < 300 and "space pause" in terminal.get_text():
        times.append(select_next_node(terminal))
    node_count = len(json.loads(tree_json)["nodes"])
    print_percentiles(f"key to frame, {node_count} nodes, a million rows, model running", times)
    terminal.close()


def measure_threshold_edits(directory: Path, _: Path) -> None:
    terminal = Terminal(directory, grow_session(directory, 100_000, 4), "--model", "none")
    terminal.wait_for_pattern("80000 working")
    move_seconds, edit_seconds = [], []
    for iteration in range(30):
        terminal.send_keys("C").wait_for_pattern("Threshold for")
        before = terminal.get_text()
        move_seconds.append(terminal.send_keys("lh"[iteration % 2]).wait_until(before.__ne__))
        edit_seconds.append(terminal.send_keys("\r").wait_for_pattern("✓ split"))
    print_percentiles("moving the root's threshold, 100,000 rows", move_seconds)
    print_percentiles("applying it, saved, with new sizes and metrics", edit_seconds)
    terminal.close()


def measure_long_journal(directory: Path, _: Path) -> None:
    session = directory / grow_session(directory, 2000, 4)
    stamp = {"by": "tester", "at": "2027-01-01T00:00:00Z"}
    with session.open("a", encoding="utf-8") as file:
        for index in range(100_000):
            noted = {"noted": {"node": 1 + index % 7, "text": f"note {index}"}}
            event = (
                noted if index % 2 else {"labelled": {"row": index % 1000, "class": index // 2 % 2}}
            )
            frame = {"stamp": stamp, "step": f"edit {index}", "events": [event]}
            file.write(json.dumps({"frame": frame}) + "\n")
    print_percentiles(
        "opening 100,000 notes and labels",
        measure_opening_times(directory, "all cases", session.name),
    )


def measure_live_growth(directory: Path, data: Path) -> None:
    rows = pd.read_csv(data / "diabetes.csv", dtype=str).assign(diagnosis="")
    rows.to_csv(directory / "live.csv", index=False)
    terminal = Terminal(directory, "live.csv", "--task", str(data / "diabetes.toml"), "--no-cache")
    stages = {"first candidates": "Splits, for", "first split": "├", "tree": "grown and"}
    for stage, expected_text in stages.items():
        print(f"diabetes with no labels, {stage}: {terminal.wait_for_pattern(expected_text):.1f} s")
    print(f"peak memory: {terminal.read_peak_gigabytes():.2f} GB")
    terminal.close()


def measure_wide_table(directory: Path, _: Path) -> None:
    write_table(directory / "wide.csv", 2000, 200, labelled=False)
    terminal = Terminal(directory, "wide.csv", "--target", "outcome", "--no-cache")
    seconds = terminal.wait_for_pattern(r"(?s)\b[1-9]\d* calls(?! to).*Splits, for")
    print(f"200 features, a provisional split from the survey: {seconds:.1f} s")
    terminal.close()


def main() -> None:
    parts = {
        "start": measure_startup,
        "large": measure_large_tree,
        "edit": measure_threshold_edits,
        "journal": measure_long_journal,
        "live": measure_live_growth,
        "wide": measure_wide_table,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", default=",".join(parts))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ.update(XDG_DATA_HOME=directory, XDG_CONFIG_HOME=directory)
        for name in args.parts.split(","):
            parts[name](Path(directory), args.data.resolve())


if __name__ == "__main__":
    main()
