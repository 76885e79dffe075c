"""A capable model behind "ask", beside that model's own one-shot tree and checklist.

    python benches/relay.py DATA_DIRECTORY EXCHANGE_DIRECTORY [--tables ...]

A server on loopback writes each request to EXCHANGE_DIRECTORY as NAME.request.txt, and serves
NAME.reply.json if it exists. Run once, have the model write the replies, and run again. Trees are
grown on a whole table with its labels blanked, and are scored on the same rows.
"""

from __future__ import annotations

import argparse
import hashlib
import io
import json
import subprocess
import tempfile
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from cli import RELEASE_BINARY, run_command
from tables import TABLES

CONDITION_FORM = (
    'A condition is {"feature": name, "above": number}, {"feature": name, "at_most": number} or '
    '{"feature": name, "categories": [...]}. A missing value meets no condition. Reply with JSON.'
)
TREE_REQUEST = (
    "Write the best decision tree that you can, of depth 3 at most, to rank cases by the "
    'probability of each class. A leaf is {"probs": {label: probability, ...}}, and a split is '
    '{"if": condition, "then": node, "else": node}. ' + CONDITION_FORM
)
CHECKLIST_REQUEST = (
    "Write the best points score that you can, of seven items at most, to rank cases by the "
    'probability of each class: {"items": [{"if": condition, "class": label, "points": 1 to 3}]}. '
    "An item's points count toward its class. " + CONDITION_FORM
)
SETTINGS = {
    "tree of depth 3": ["--depth", "3"],
    "tree of 7 conditions": ["--conditions", "7"],
    "default tree": [],
    "points, 7 conditions": ["--tests", "threshold,category,points", "--conditions", "7"],
}


class RelayServer(HTTPServer):
    def __init__(self, directory: Path, table: str) -> None:
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.directory, self.table = directory, table
        self.prompts: list[str] = []

    def exchange_prompt(self, kind: str, prompt: str) -> str | None:
        """Writes the request, and returns its reply if there is one yet."""
        name = f"{kind}-{self.table}-{hashlib.sha256(prompt.encode()).hexdigest()[:6]}"
        (self.directory / f"{name}.request.txt").write_text(prompt, encoding="utf-8")
        reply = self.directory / f"{name}.reply.json"
        return reply.read_text(encoding="utf-8") if reply.exists() else None


class RequestHandler(BaseHTTPRequestHandler):
    server: RelayServer

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = None
        if messages := request.get("messages"):
            self.server.prompts.append(messages[-1]["content"])
            prompt = "\n\n".join(message["content"] for message in messages)
            reply = self.server.exchange_prompt("ask", prompt)
        choice = {"message": {"content": reply}, "finish_reason": "stop"}
        self.send_response(200 if reply else 404)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def evaluate_condition(condition: dict[str, Any], rows: pd.DataFrame) -> np.ndarray:
    cells = rows[condition["feature"]]
    if "categories" in condition:
        return np.asarray(cells.isin(map(str, condition["categories"])))
    values = pd.to_numeric(cells, errors="coerce")
    if "above" in condition:
        return np.asarray(values > condition["above"])
    return np.asarray(values <= condition["at_most"])


def predict_tree(node: dict[str, Any], rows: pd.DataFrame, classes: list[str]) -> np.ndarray:
    if "probs" in node:
        return np.tile([node["probs"].get(label, 0.0) for label in classes], (len(rows), 1))
    sides = [predict_tree(node[key], rows, classes) for key in ("then", "else")]
    return np.where(evaluate_condition(node["if"], rows)[:, None], sides[0], sides[1])


def predict_checklist(reply: dict[str, Any], rows: pd.DataFrame, classes: list[str]) -> np.ndarray:
    totals = np.zeros((len(rows), len(classes)))
    for item in reply["items"]:
        is_met = evaluate_condition(item["if"], rows)
        totals[:, classes.index(item["class"])] += item["points"] * is_met
    return np.asarray(totals - totals.mean(axis=1, keepdims=True))


def evaluate_table(args: argparse.Namespace, name: str, directory: Path) -> dict[str, float]:
    """The AUC of each method whose replies exist."""
    task_path, table_path = args.data / f"{name}.toml", directory / "rows.csv"
    task = tomllib.loads(task_path.read_text(encoding="utf-8"))
    classes = list(task["classes"])
    rows = pd.read_csv(task_path.with_suffix(".csv"), dtype=str, keep_default_na=False)
    rows.assign(**{task["target"]: ""}).to_csv(table_path, index=False)
    scores = {}
    with RelayServer(args.exchange, name) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        for index, (method, options) in enumerate(SETTINGS.items()):
            session = directory / f"{index}.espalier"
            command = [args.binary, "grow", table_path, "--task", task_path, "-o", session]
            command += ["--holdout", "0", "--no-cache", "--beliefs", "ask", *options]
            command += ["--model", "openai:relay", "--base-url", url]
            if subprocess.run(command, capture_output=True, check=False).returncode != 0:
                break
            output = pd.read_csv(
                io.StringIO(run_command(args.binary, "predict", session, table_path))
            )
            scores[method] = output[[f"p_{label}" for label in classes]].to_numpy()
        server.shutdown()
        description = server.prompts[0].split("Reply in this form")[0]
        for kind, request, predict in [
            ("tree", TREE_REQUEST, predict_tree),
            ("checklist", CHECKLIST_REQUEST, predict_checklist),
        ]:
            if reply := server.exchange_prompt(kind, description + request):
                scores[f"the model's own {kind}"] = predict(json.loads(reply), rows, classes)
    is_class = rows[task["target"]].to_numpy(str)[:, None] == np.array(classes)
    return {method: float(roc_auc_score(is_class, probs)) for method, probs in scores.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("exchange", type=Path)
    parser.add_argument("--binary", type=Path, default=RELEASE_BINARY)
    parser.add_argument("--tables", default=TABLES)
    args = parser.parse_args()
    args.exchange.mkdir(parents=True, exist_ok=True)
    results = {}
    for name in args.tables.split(","):
        with tempfile.TemporaryDirectory() as directory:
            results[name] = evaluate_table(args, name, Path(directory))
    frame = pd.DataFrame(results).T
    print(pd.concat([frame, frame.mean().to_frame("mean").T]).round(3).to_string())


if __name__ == "__main__":
    main()
