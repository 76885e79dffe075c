"""Exported by Espalier. Call predict() with one case."""

from __future__ import annotations

import datetime
import math
import re
import unicodedata
from collections.abc import Mapping

Case = Mapping[str, object]

_MISSING_MARKERS: list[str] = []
_NUMERIC_MISSING_MARKERS: list[str] = []
_BOOLEAN_SPELLINGS: list[list[str]] = []


def _parse_cell(value: object, missing_markers: list[str]) -> str | None:
    text = "" if value is None else str(value).strip()
    return (
        None
        if text.lower() in _MISSING_MARKERS + [word.lower() for word in missing_markers]
        else text
    )


def _parse_number(value: object, missing_markers: list[str]) -> float | None:
    text = _parse_cell(value, missing_markers + _NUMERIC_MISSING_MARKERS)
    if text is None:
        return None
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{value!r} is not a number")
    sentinels = [float(word) for word in missing_markers if re.fullmatch(r"-?\d+\.?\d*", word)]
    return None if number in sentinels else number


def _parse_date(value: object, missing_markers: list[str]) -> str | None:
    text = _parse_cell(value, missing_markers + _NUMERIC_MISSING_MARKERS)
    return None if text is None else datetime.date.fromisoformat(text[:10]).isoformat()


def _parse_time(value: object, missing_markers: list[str]) -> str | None:
    text = _parse_cell(value, missing_markers + _NUMERIC_MISSING_MARKERS)
    if text is None:
        return None
    padded = re.sub(r"^(\d:)", r"0\1", text)
    return datetime.time.fromisoformat(padded).isoformat("minutes")


def _convert_to_operand(value: float | str | None) -> float:
    if isinstance(value, str):
        return float(datetime.date.fromisoformat(value).toordinal())
    return math.nan if value is None else value


def _discard_nonfinite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _normalize_text(word: str) -> str:
    word = " ".join(unicodedata.normalize("NFKC", word).lower().split())
    return re.sub(r"^([+-]?\d+)\.0$|^(.+)\.$", r"\1\2", word)


def _parse_indicator(value: object, missing_markers: list[str]) -> float | None:
    word = _normalize_text(_parse_cell(value, missing_markers) or "")
    digits = (pair.index(word) for pair in _BOOLEAN_SPELLINGS if word in pair)
    return _parse_number(next(digits, value), missing_markers)


def _parse_category(
    value: object, categories: list[str], aliases: dict[str, str] | None = None
) -> str | None:
    text = "" if value is None else str(value).strip()
    text = (aliases or {}).get(_normalize_text(text), text)
    matches = (name for name in categories if _normalize_text(name) == _normalize_text(text))
    return text if text in categories else next(matches, None)


def _parse_text(value: object, missing_markers: list[str]) -> str | None:
    text = _parse_cell(value, missing_markers)
    return None if text is None else text.encode().lower().decode()
