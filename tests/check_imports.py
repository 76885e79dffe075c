"""Checks that imports run one way: between top-level modules, and at every level inside them.

    python tests/check_imports.py

A path is resolved through re-exports to the file that defines its item. `mod` declarations,
re-exports and test code are not dependencies.
"""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

SOURCE_DIRECTORY = Path(__file__).resolve().parent.parent / "src"
# A module imports only from those before it, as in docs/architecture.md.
LAYERS = "util task data tree metrics llm questions learn predict session export controller tui cli"

ModulePath = tuple[str, ...]


def read_modules() -> dict[ModulePath, str]:
    """Each non-test module's source, without comments, strings and its inline test module."""
    modules = {}
    for file in SOURCE_DIRECTORY.rglob("*.rs"):
        parts = file.relative_to(SOURCE_DIRECTORY).with_suffix("").parts
        if "tests" in parts or parts in (("lib",), ("main",)):
            continue
        source = re.split(r"#\[cfg\(test\)\]\s*(?:pub\S* )?mod \w+ \{", file.read_text("utf-8"))[0]
        source = re.sub(r"""'\\?"'|"(?:\\.|[^"\\])*"|//[^\n]*""", "", source, flags=re.DOTALL)
        modules[parts[:-1] if parts[-1] == "mod" else parts] = source
    return modules


def expand_use_tree(tree: str) -> Iterator[tuple[ModulePath, str]]:
    """Each path in a `use` tree, with the name that it binds."""
    prefixes: list[list[str]] = [[]]
    segments: list[str] = []
    for token in [*re.findall(r"\w+(?: as \w+)?|[{},*]", tree), ","]:
        if token == "{":
            prefixes.append(prefixes[-1] + segments)
            segments = []
        elif token in ",}":
            if segments:
                name, _, alias = segments[-1].partition(" as ")
                path = (*prefixes[-1], *segments[:-1], *([] if name == "self" else [name]))
                yield path, alias or path[-1]
            segments = []
            if token == "}":
                prefixes.pop()
        else:
            segments.append(token)


class ImportGraph:
    def __init__(self) -> None:
        self.modules = read_modules()
        self.bindings: dict[ModulePath, dict[str, ModulePath]] = defaultdict(dict)
        self.used_paths: dict[ModulePath, set[ModulePath]] = defaultdict(set)
        statement = re.compile(r"(pub\S* )?\buse ([^;]+);")
        for module, source in self.modules.items():
            body = statement.sub("", source)
            for visibility, tree in statement.findall(source):
                for path, name in expand_use_tree(tree):
                    self.bindings[module][name] = path
                    if not visibility or re.search(rf"\b{re.escape(name)}\b", body):
                        self.used_paths[module].add(path)
            for path in re.findall(r"\b[a-z_]\w*(?:::\w+)+", body):
                self.used_paths[module].add(tuple(path.split("::")))

    def resolve_path(self, module: ModulePath, path: ModulePath) -> ModulePath | None:
        """The module that defines `path` as written in `module`; `None` for another crate's."""
        for index, segment in enumerate(path):
            binding = self.bindings[module].get(segment)
            if segment in ("crate", "super"):
                module = () if segment == "crate" else module[:-1]
            elif (*module, segment) in self.modules:
                module = (*module, segment)
            elif binding and binding[0] != segment:
                return self.resolve_path(module, binding + path[index + 1 :])
            elif segment != "self":
                return module if index else None
        # Importing a module's name depends on nothing; the paths written through it do.
        return None

    def find_violations(self) -> Iterator[str]:
        layers = LAYERS.split()
        siblings: dict[ModulePath, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for module, paths in sorted(self.used_paths.items()):
            targets = {self.resolve_path(module, path) for path in paths}
            for target in sorted(target for target in targets if target and target != module):
                if layers.index(target[0]) > layers.index(module[0]):
                    yield f"{'::'.join(module)} imports {'::'.join(target)} from a later layer"
                source_path, target_path = (*module, "mod"), (*target, "mod")
                depth = next(i for i, name in enumerate(source_path) if name != target_path[i])
                siblings[module[:depth]][source_path[depth]].add(target_path[depth])
        for parent, graph in sorted(siblings.items()):
            yield from (f"cycle in {'::'.join(parent)}: {cycle}" for cycle in find_cycles(graph))


def find_cycles(graph: dict[str, set[str]]) -> Iterator[str]:
    """Removes one edge of each cycle that it finds, until `graph` has none."""
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            cycle = error.args[1][::-1]
            graph[cycle[0]].remove(cycle[1])
            yield " -> ".join(cycle)


if __name__ == "__main__":
    sys.exit("\n".join(ImportGraph().find_violations()) or None)
