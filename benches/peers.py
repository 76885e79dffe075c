"""Other learners of small trees, each limited to a number of splits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from imodels import FIGSClassifier, HSTreeClassifierCV
from pystreed import STreeDRegressor
from sklearn.impute import SimpleImputer
from sklearn.tree import DecisionTreeClassifier


@dataclass
class PeerProblem:
    train_features: np.ndarray
    train_labels: np.ndarray
    test_features: np.ndarray
    depth: int
    split_count: int
    seed: int

    def impute_features(self) -> tuple[np.ndarray, np.ndarray]:
        """The training and test features, with missing values set to the training median."""
        imputer = SimpleImputer(strategy="median").fit(self.train_features)
        return imputer.transform(self.train_features), imputer.transform(self.test_features)

    def build_cart(self, depth: int | None) -> DecisionTreeClassifier:
        return DecisionTreeClassifier(
            max_depth=depth, max_leaf_nodes=self.split_count + 1, random_state=self.seed
        )


def predict_cart(problem: PeerProblem) -> np.ndarray:
    tree = problem.build_cart(problem.depth).fit(problem.train_features, problem.train_labels)
    return np.asarray(tree.predict_proba(problem.test_features))


def predict_hstree(problem: PeerProblem) -> np.ndarray:
    train, test = problem.impute_features()
    model = HSTreeClassifierCV(problem.build_cart(None), max_leaf_nodes=problem.split_count + 1)
    model.fit(train, problem.train_labels)
    return np.asarray(model.predict_proba(test))


def predict_figs(problem: PeerProblem) -> np.ndarray:
    train, test = problem.impute_features()
    model = FIGSClassifier(max_rules=problem.split_count, random_state=problem.seed)
    model.fit(train, problem.train_labels)
    return np.asarray(model.predict_proba(test))


def predict_streed(problem: PeerProblem) -> np.ndarray:
    """The tree of least squared error, for two classes."""
    if problem.train_labels.max() > 1:
        raise SystemExit("streed requires two classes; leave this table out of --tables")
    train, test = problem.impute_features()
    model = STreeDRegressor(
        max_depth=problem.depth,
        max_num_nodes=problem.split_count,
        min_leaf_node_size=5,
        cost_complexity=0.0,
        random_seed=problem.seed,
    )
    model.fit(train, problem.train_labels.astype(float))
    scores = model.predict(test)
    return np.column_stack([1 - scores, scores])


PEERS: dict[str, Callable[[PeerProblem], np.ndarray]] = {
    "cart": predict_cart,
    "hstree": predict_hstree,
    "figs": predict_figs,
    "streed": predict_streed,
}
