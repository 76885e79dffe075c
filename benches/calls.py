"""Requests and round trips for one table, against a mock server on loopback.

    python benches/calls.py DATA_DIRECTORY [--table credit] [--depth 5]

The mock makes its figures up, so this measures cost and not accuracy.
"""

from __future__ import annotations

import argparse
import json
import re
import tempfile
import threading
import time
import tomllib
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pandas as pd

from cli import RELEASE_BINARY, run_command


def build_midrange_test(line: str) -> dict[str, Any]:
    if numbers := re.search(r"from (\S+) to (\S*\d)", line):
        return {"threshold": (float(numbers[1]) + float(numbers[2])) / 2}
    return {"categories": re.findall(r'one of "([^"]*)"', line)}


def build_branch_probabilities(text: str, classes: list[str]) -> dict[str, Any]:
    gap = 0.05 + zlib.crc32(text.encode()) % 1000 / 5000
    probs = [0.5 + gap, 0.5 - gap]
    return {"yes": dict(zip(classes, probs)), "no": dict(zip(classes, reversed(probs)))}


def build_effect(name: str, description: str, classes: list[str]) -> dict[str, Any]:
    numbers = re.search(r"from (\S+) to ([-\d.]*\d)", description)
    values = numbers.groups() if numbers else re.findall(r'"([^"]*)"', description)[:2]
    log_odds = [0, zlib.crc32(name.encode()) % 1000 / 500]
    return {"feature": name, "values": values, "log_odds": {classes[0]: log_odds}}


def build_reply(prompt: str, classes: list[str]) -> dict[str, Any]:
    if feature_line := re.search(r"^It (runs|is) .*", prompt, re.MULTILINE):
        return build_midrange_test(feature_line[0])
    if "Features:" not in prompt:
        return build_branch_probabilities(prompt, classes)
    lines = re.findall(r'^- "([^"]*)"(.*)', prompt.split("Features:")[1], re.MULTILINE)
    return {"features": [build_effect(name, description, classes) for name, description in lines]}


class MockServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, classes: list[str], latency_seconds: float) -> None:
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.classes, self.latency_seconds = classes, latency_seconds
        self.request_depths: list[int] = []
        # A request's depth is one more than the greatest depth completed before it arrived.
        self.round_trip_count = 0


class RequestHandler(BaseHTTPRequestHandler):
    server: MockServer

    def do_POST(self) -> None:
        depth = self.server.round_trip_count + 1
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "messages" not in request:
            self.send_error(404)
            return
        content = json.dumps(build_reply(request["messages"][-1]["content"], self.server.classes))
        choice = {"message": {"content": content}, "finish_reason": "stop"}
        time.sleep(self.server.latency_seconds)
        self.server.request_depths.append(depth)
        self.server.round_trip_count = max(self.server.request_depths)
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--binary", default=RELEASE_BINARY)
    parser.add_argument("--table", default="credit")
    parser.add_argument("--depth", default="5")
    args = parser.parse_args()
    path = args.data / f"{args.table}.toml"
    task = tomllib.loads(path.read_text(encoding="utf-8"))
    rows = pd.read_csv(path.with_suffix(".csv"), dtype=str).assign(**{task["target"]: ""})
    for method, latency_seconds in [("guided", 0.5), ("paper", 0.0)]:
        with (
            tempfile.TemporaryDirectory() as directory,
            MockServer(list(task["classes"]), latency_seconds) as server,
        ):
            threading.Thread(target=server.serve_forever, daemon=True).start()
            table_path, session = (
                str(Path(directory, "rows.csv")),
                str(Path(directory, "tree.espalier")),
            )
            rows.to_csv(table_path, index=False)
            model = [
                "--model",
                "openai:mock",
                "--base-url",
                f"http://127.0.0.1:{server.server_port}/v1",
            ]
            options = ["--task", str(path), "--depth", args.depth, "--method", method]
            options += ["--no-cache", "--no-reasons"]
            start = time.perf_counter()
            run_command(args.binary, "grow", table_path, "-o", session, *model, *options)
            seconds = time.perf_counter() - start
            server.shutdown()
            nodes = json.loads(run_command(args.binary, "show", session, "--json"))["nodes"]
            splits = sum(bool(node.get("test")) for node in nodes)
            latency_text = (
                f", {server.round_trip_count} round trips of {latency_seconds} s in {seconds:.1f} s"
                if latency_seconds
                else ""
            )
            print(f"{method}: {splits} splits, {len(server.request_depths)} requests{latency_text}")


if __name__ == "__main__":
    main()
