"""Random trees over columns whose stored type differs from their text in a CSV file."""

from __future__ import annotations

from random_trees import THRESHOLDS, Json, RandomTree

BOOLEAN_PAIRS = [["False", "True"], ["f", "t"], ["no", "yes"], ["N", "Y"], ["0", "1"]]
BOOLEAN_STORAGE: list[tuple[str, list[object]]] = [
    ("BOOLEAN", [False, True]),
    ("INTEGER", [0, 1]),
    ("DOUBLE PRECISION", [0.0, 1.0]),
    ("TEXT", ["f", "t"]),
    ("TEXT", ["FALSE", "TRUE"]),
]
CONTROL_CATEGORIES = ["a\x1b[2Jb", "a\x07b", "a\x9bb", "a\x7f'\\\"b", "a_b"]


class TypedRandomTree(RandomTree):
    """Booleans in each storage type, 32-bit floats, and categories with control characters."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.features = []
        self.sql_types = ["DOUBLE PRECISION"]
        self.stored_rows: list[list[object]] = [[float(row[0])] for row in self.rows]
        self.rows = [row[:1] for row in self.rows]
        for pair in BOOLEAN_PAIRS:
            self.add_boolean_column({"type": "category", "categories": pair, "ordered": False})
        self.add_boolean_column({"type": "number", "range": [0, 1], "unit": "whole"})
        # Any decimal of six significant digits survives a round trip through 32 bits.
        decimals = [
            f"{threshold * factor:.6g}"
            for threshold in THRESHOLDS
            for factor in (0.99999, 1, 1, 1.00001)
        ]
        self.add_column(
            {"type": "number", "range": [0, 1], "unit": "decimal"},
            "REAL",
            [(text, float(text)) for text in decimals],
        )
        self.add_column(
            {"type": "category", "categories": CONTROL_CATEGORIES, "ordered": False},
            "TEXT",
            [(text, text) for text in CONTROL_CATEGORIES],
        )
        self.names = ["id", *(feature["name"] for feature in self.features)]
        self.document["task"]["features"] = self.features
        is_rule_set = self.document["rule_set"] is not None
        self.document["nodes"] = self.draw_nodes(1, 0 if is_rule_set else 6)
        self.document["rule_set"] = self.draw_rule_set() if is_rule_set else None

    def add_boolean_column(self, kind: Json) -> None:
        sql_type, stored = self.random.choice(BOOLEAN_STORAGE)
        values = [(pair[index], stored[index]) for pair in BOOLEAN_PAIRS for index in (0, 1)]
        self.add_column(kind, sql_type, values)

    def add_column(self, kind: Json, sql_type: str, values: list[tuple[str, object]]) -> None:
        """Each of `values` is a cell as CSV text and as the engine stores it."""
        self.features.append({"name": f"column{len(self.features)}", "role": "used", **kind})
        self.sql_types.append(sql_type)
        for row, stored_row in zip(self.rows, self.stored_rows):
            text, stored = self.random.choice([*values, ("", None)])
            row.append(text)
            stored_row.append(stored)
