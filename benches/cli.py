"""Runs the binary under test."""

from __future__ import annotations

import subprocess
from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).resolve().parent.parent
RELEASE_BINARY = PROJECT_DIRECTORY / "target/release/espalier"


def run_command(*arguments: object, stdin: str = "") -> str:
    """Returns the command's stdout, or exits with its stderr if it fails."""
    command = [str(argument) for argument in arguments]
    result = subprocess.run(
        command, input=stdin, capture_output=True, encoding="utf-8", check=False
    )
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{result.stderr}")
    return result.stdout
