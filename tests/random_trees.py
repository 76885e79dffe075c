"""Seeded random trees, rule sets and rows, with values on thresholds, missing values and names that need quoting."""

from __future__ import annotations

import datetime
import math
import random
from typing import Any

Json = dict[str, Any]

NAMES = [
    "select",
    'say "ah"',
    "it's",
    "<b>&amp;",
    "two\nlines",
    "=1+1",
    "größe",
    "back\\slash",
    "a`b",
    "50% --",
    "leaf",
    "True",
    "r1",
    "case",
    "inputs",
    "é" * 30 + "a",
    "é" * 30 + "b",
]
LABELS = ["ill", "isn't", '=HYPERLINK("x")', "</script>", "très\nmal", "a,b", "back\\"]
CATEGORIES = [
    ["None", "O'Neil", 'six "', "Ärzte", "a\\b", "${x}", "line\nbreak", "<&>"],
    ["1", "2", "10"],
    ["aa", "Aa", "AA"],
    ["no", "yes"],
]
PHRASES = ["cough", "100%", "a_b", "it's", "Été", "é", "x!", "c:\\", "ila", "(.*)"]
WORDS = [*PHRASES, "COUGHING", "100", "axb", "ÉTÉ", "ÉtÉ", "été", "İlaç", "fine", "line\nbreak"]
THRESHOLDS = [-2.5, 0.0, 0.1, 0.3, 7.0, 127.0, 1e-7, 123456789.125]
DAYS = [19000, 19400]
MINUTES = [570, 1050]
# Over two numbers and two dates. The dates span a leap day and a century year.
FORMULAS = ["{0} / {1}", "-({1} - 0.1 * {0}) / ({0} - 7) + 1 / 3", "({2} - {3}) * 7 / 365"]
EARLIER_DATES = ["2020-02-29", "2021-01-08", "1899-12-31", "2022-01-08", "2022-02-12"]


class RandomTree:
    """A document in the exported format, and rows to predict."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.labels = self.random.sample(LABELS, self.random.choice([2, 2, 3, 5]))
        self.columns = ["prediction", *(f"p_{label}" for label in self.labels), "leaf"]
        kinds: list[Json] = [
            {"type": "number", "range": [0, 1], "unit": "decimal"},
            {"type": "number", "range": [0, 1], "unit": "decimal", "missing": ["0"]},
            {"type": "number", "range": DAYS, "unit": "date"},
            {"type": "number", "range": [0, 1], "unit": "date"},
            {"type": "number", "range": MINUTES, "unit": "time"},
            {"type": "text"},
            *({"type": "category", "categories": c, "ordered": False} for c in CATEGORIES),
        ]
        names = self.random.sample(NAMES, len(kinds))
        self.features = [{"name": name, "role": "used", **kind} for name, kind in zip(names, kinds)]
        self.names, self.numbers = ["id", *names], names[:2]
        self.rows = [[str(index), *map(self.draw_cell, self.features)] for index in range(100)]
        quoted_names = ['"' + name.replace('"', '""') + '"' for name in names]
        self.features += [
            {**kinds[0], "name": f"derived '{index}'", "role": "used"}
            | {"formula": formula.format(*quoted_names)}
            for index, formula in enumerate(FORMULAS)
        ]
        is_rule_set = seed % 3 == 2
        depth = 0 if is_rule_set or seed == 0 else 20 if seed == 1 else self.random.randint(1, 6)
        classes = [{"label": label, "phrase": label, "rate": None} for label in self.labels]
        self.document: Json = {
            "espalier_tree": 2,
            "hash": "",
            "draft": True,
            "task": {
                "goal": "coding: x\n*/ '",
                "case": "case",
                "target": "y",
                "classes": classes,
                "features": self.features,
            },
            "policy": self.random.choice(
                ["most_likely", {"costs": [3.0] + [1.0] * (len(classes) - 1)}]
            ),
            "nodes": self.draw_nodes(1, depth),
            "rule_set": self.draw_rule_set() if is_rule_set else None,
            "vetoes": [],
            "metrics": {"held_out_looks": 0},
            "options": {},
            "data": [],
            "history": [],
            "usage": {"requests": 0, "input_tokens": 0, "output_tokens": 0},
        }

    def draw_cell(self, feature: Json) -> str:
        choose = self.random.choice
        if self.random.random() < 0.15:
            return choose(["", "NA", "?"])
        if feature["type"] == "text":
            return " ".join(self.random.sample(WORDS, 2))
        if feature["type"] == "category":
            known: str = choose(feature["categories"])
            uppercase = known.upper() if known.isascii() else known
            return choose([known, known, uppercase, f" {known} ", "unseen"])
        if feature["unit"] == "date" and feature["range"] != DAYS:
            return choose(EARLIER_DATES)
        if feature["unit"] == "date":
            return str(
                datetime.date(1970, 1, 1) + datetime.timedelta(choose(DAYS) + choose([-1, 0, 1]))
            )
        if feature["unit"] == "time":
            return choose(["0:05", "9:30", "09:31", "10:00", "17:30:59", "17:31"])
        threshold = choose(THRESHOLDS)
        # Beside zero lie subnormal numbers, which not every engine keeps.
        return repr(
            choose(
                [
                    threshold,
                    math.nextafter(threshold, math.inf),
                    math.nextafter(threshold, -math.inf),
                ]
            )
            if threshold
            else threshold
        )

    def draw_test(self) -> Json:
        feature = self.random.choice(self.features)
        if self.random.random() < 0.2:
            return {"feature": feature["name"], "kind": "missing", "missing": "yes"}
        predicate: Json
        if feature["type"] == "text":
            predicate = {
                "kind": "mentions",
                "phrases": self.random.sample(PHRASES, self.random.randint(1, 3)),
            }
        elif feature["type"] == "category":
            listed = self.random.sample(
                feature["categories"], self.random.randint(2, len(feature["categories"]))
            )
            predicate = {"kind": "category", "yes": listed[::2], "no": listed[1::2]}
        else:
            thresholds = {"date": DAYS, "time": MINUTES}.get(feature["unit"], THRESHOLDS)
            predicate = {"kind": "threshold", "threshold": self.random.choice(thresholds)}
        return {
            "feature": feature["name"],
            "missing": self.random.choice(["no", "yes"]),
            **predicate,
        }

    def draw_checklist(self) -> list[Json]:
        tests = [self.draw_test() for _ in range(12)]
        tests = [test for test in tests if test["kind"] in ("threshold", "category", "missing")]
        return [
            {
                "test": test,
                "side": self.random.choice(["no", "yes"]),
                "points": self.random.randint(1, 3),
            }
            for test in tests[: self.random.randint(1, 7)]
        ]

    def draw_node_test(self, parent_test: Json | None) -> Json:
        """A plain test, a new checklist, or another cut of the parent's checklist."""
        if self.random.random() < 0.7:
            return self.draw_test()
        items = (parent_test or {}).get("items") or self.draw_checklist()
        at_least = self.random.randint(1, sum(item["points"] for item in items))
        predicate = {"kind": "points", "items": items, "at_least": at_least}
        return {"feature": "it's <a> score", "missing": "no", **predicate}

    def draw_probs(self) -> list[float]:
        weights = [self.random.random() for _ in self.labels]
        return [weight / sum(weights) for weight in weights]

    def draw_nodes(self, node_id: int, depth: int, parent_test: Json | None = None) -> list[Json]:
        probs = self.draw_probs()
        node: Json = {"id": node_id, "parent": node_id // 2 or None, "probs": probs}
        node["estimate"] = {"share": 0.5, "counts": [0] * len(probs), "probs": probs}
        node |= dict.fromkeys(
            ["unchecked", "probs_by_expert", "decision_by_expert", "locked"], False
        )
        if depth == 0:
            return [node | {"decision": self.random.choice(self.labels)}]
        depths = self.random.sample([depth - 1, self.random.randint(0, min(depth - 1, 3))], 2)
        test = self.draw_node_test(parent_test)
        return [
            node | {"test": test},
            *self.draw_nodes(2 * node_id, depths[0], test),
            *self.draw_nodes(2 * node_id + 1, depths[1], test),
        ]

    def draw_rule_set(self) -> Json:
        def draw_rule() -> Json:
            sides = self.random.choices(["no", "yes"], k=self.random.randint(1, 3))
            effect = [a - b for a, b in zip(self.draw_probs(), self.draw_probs())]
            conditions = [{"test": self.draw_test(), "side": side} for side in sides]
            return {"conditions": conditions, "effect": effect, "share": 0.5, "by": "data"}

        rules = [draw_rule() for _ in range(self.random.choice([0, 1, 6, 15]))]
        curve = {"auc": [], "ensemble": 0.5, "elbow": 0}
        return {
            "base": self.draw_probs(),
            "rules": rules,
            "predicts": True,
            "scope": [],
            "vetoes": [],
            "curve": curve,
        }
