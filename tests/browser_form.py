"""Enters cases into the HTML report's form in headless Chromium."""

from __future__ import annotations

import html
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

# Selects a category as a person would: the exact name, the name in another case, or the last option.
DRIVER_SCRIPT = """
function enterCell({ feature }, cell) {
  const { control } = getInput(feature.name);
  const text = cell.trim();
  if (feature.type === "category") {
    const exactIndex = feature.categories.indexOf(text);
    const index = exactIndex >= 0 ? exactIndex
      : feature.categories.findIndex((name) => name.toLowerCase() === text.toLowerCase());
    const isMissing = model.missingMarkers.includes(text.toLowerCase());
    control.value = index >= 0 ? index : isMissing ? "" : feature.categories.length;
  } else {
    control.value = control.type === "time" ? text.padStart(5, "0").slice(0, 5) : text;
  }
  control.dispatchEvent(new Event("input", { bubbles: true }));
}

const results = cases.map((cells) => {
  model.inputs.forEach((input) => enterCell(input, cells[input.feature.name]));
  const [, label, leaf] = document.getElementById("result").textContent
    .match(/^Decide (.*?)\\. .*\\. (?:Leaf|Rules met:) (.*)\\.$/s);
  const { probs } = model.ruleSet ? predictWithRules(model.ruleSet) : predictWithTree();
  return [label, ...probs, leaf === "none" ? "" : leaf];
});
document.body.textContent = JSON.stringify(results);
"""

CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # Chromium does not start as root with its sandbox.
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]


def score_with_form(report: str, cases: list[dict[str, str]]) -> list[list[Any]]:
    """The decision, the probabilities and the leaf that the form in `report` gives each case."""
    cases_json = json.dumps(cases).replace("<", "\\u003c")
    script = f"<script>const cases = {cases_json};{DRIVER_SCRIPT}</script></body>"
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "report.html")
        path.write_text(report.replace("</body>", script), "utf-8")
        profile = f"--user-data-dir={directory}/profile"
        command = ["chromium", *CHROMIUM_FLAGS, profile, "--dump-dom", path.as_uri()]
        page = subprocess.run(command, capture_output=True, check=True).stdout.decode()
    match = re.search(r"<body[^>]*>(\[.*\])\s*</body>", page, re.DOTALL)
    assert match, "the form's script raised an error"
    results: list[list[Any]] = json.loads(html.unescape(match[1]))
    return results
