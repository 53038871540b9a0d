import ast
import graphlib

import pytest

from forks import ROOT

PACKAGES = sorted(path.parent for path in ROOT.glob("packages/*/src/*/__init__.py"))
CORE = ROOT / "packages/entropy/src/entropy"
# Each part may import those before it.
ORDER = [
    "_errors",
    "_advice",
    "_install",
    "_checks",
    "_identity",
    "_stats",
    "_records",
    "_runtime",
    "_calls",
    "_adapters",
]
ORDER += [
    "_plugins",
    "_grading",
    "_dataset",
    "_results",
    "_replaying",
    "_analysis",
    "_log",
    "_doors",
    "_engine",
    "_deferred",
    "sdk",
]
# These two only name, for type checkers, what is passed through them.
NAME_TYPES = {"entropy._errors", "entropy._plugins.hookspecs"}


def imports_of(package):
    """For each module, what it imports of its own package: anywhere, also in functions and for type checkers."""
    paths = {".".join(path.relative_to(package.parent).with_suffix("").parts): path for path in package.rglob("*.py")}
    known = {name.removesuffix(".__init__") for name in paths}
    graph = {}
    for name, path in paths.items():
        tree = ast.parse(path.read_text(encoding="utf-8"))
        if name in NAME_TYPES:
            tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if TYPE_CHECKING")]
        found = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                found |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                base = name.split(".")[: -node.level] if node.level else []
                source = ".".join([*base, *filter(None, [node.module])])
                found |= {f"{source}.{a.name}" if f"{source}.{a.name}" in known else source for a in node.names}
        graph[name.removesuffix(".__init__")] = found & known
    return graph


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_no_package_has_an_import_cycle(package):
    graph = imports_of(package)
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)


def test_the_parts_of_the_core_import_one_way():
    def rank(module):
        return len(ORDER) if module == "entropy" else ORDER.index(module.split(".")[1])

    graph = imports_of(CORE)
    assert [(module, used) for module in graph for used in graph[module] if rank(used) > rank(module)] == []


def test_siblings_use_only_public_names():
    private = [
        f"{path.name}: {node.module}"
        for package in PACKAGES
        for path in package.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("entropy") and "._" in node.module
        if node.module.partition(".")[0] != package.name
    ]
    assert len(PACKAGES) > 10
    assert private == []
