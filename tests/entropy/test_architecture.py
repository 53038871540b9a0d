import ast
import graphlib
import math
import re
import sys
from collections import defaultdict

import pytest

from entropy._extras import FRAMEWORKS
from forks import ROOT

PACKAGES = sorted(path.parent for path in ROOT.glob("packages/*/src/*/__init__.py"))
BY_NAME = {package.name: package for package in PACKAGES}
# The three that are released as one, and their parts. Each part may import those before it.
ORDER = {
    "entropy_core": "errors advice checks closures text records runtime intercepting tracing hookspecs plugins "
    "adapters grading cases trials log engine sdk",
    "entropy_wire": "routes dialects prices providers calls sending taps merging replaying gateway wire plugin",
    "entropy": "_install _spelling _copying _workspaces _extras _hooks _factories _importing _stats _grading "
    "_fingerprints _dataset _results _analysis _logs _interface _running sdk tools",
}
ADAPTERS = {"entropy_" + extra.replace("-", "_") for extra in FRAMEWORKS}


def trees(package):
    return {path: ast.parse(path.read_text(encoding="utf-8")) for path in package.rglob("*.py")}


def others_imported_by(package):
    found = set()
    for node in (node for tree in trees(package).values() for node in ast.walk(tree)):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            found.add(node.module)
    return {name for name in found if name.partition(".")[0] not in (package.name, *sys.stdlib_module_names)}


def ours(names):
    return {name.partition(".")[0] for name in names} & BY_NAME.keys()


def imports_of(package):
    """For each module, what it imports of its own package: anywhere, also in functions and for type checkers."""
    paths = {".".join(path.relative_to(package.parent).with_suffix("").parts): path for path in package.rglob("*.py")}
    known = {name.removesuffix(".__init__") for name in paths}
    graph = {}
    for name, path in paths.items():
        tree = ast.parse(path.read_text(encoding="utf-8"))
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


def test_the_packages_have_no_import_cycle_between_them():
    graph = {package.name: ours(others_imported_by(package)) for package in PACKAGES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)


@pytest.mark.parametrize("name", ORDER)
def test_the_parts_import_one_way(name):
    def rank(module):
        return math.inf if module == name else ORDER[name].split().index(module.split(".")[1])

    graph = imports_of(BY_NAME[name])
    assert [(module, used) for module in graph for used in graph[module] if rank(used) > rank(module)] == []


def test_the_core_imports_its_four_dependencies_alone():
    found = {name.partition(".")[0] for name in others_imported_by(BY_NAME["entropy_core"])}
    assert found == {"importlib_metadata", "packaging", "pluggy", "pydantic", "pydantic_core"}


def test_the_core_names_no_sibling_and_no_framework():
    siblings = [name.replace("_", "[-_]") + r"\b" for name in BY_NAME if name not in ("entropy", "entropy_core")]
    frameworks = r"lang(chain|graph)|crewai|autogen|agentchat|pydantic.?ai|\badk|smolagents|llama.?index|strands|dask"
    pattern = re.compile(
        "|".join([*siblings, frameworks, "openai.agents", "dspy", r"\ba2a\b", "claude.agent"]), re.IGNORECASE
    )
    texts = {path.name: path.read_text(encoding="utf-8") for path in BY_NAME["entropy_core"].rglob("*.py")}
    assert {name: found[0] for name, text in texts.items() if (found := pattern.search(text))} == {}


@pytest.mark.parametrize("name", sorted(ADAPTERS))
def test_an_adapter_imports_the_core_alone(name):
    also = {"entropy_langchain"} if name == "entropy_langgraph" else set()  # a graph is a runnable
    assert ours(others_imported_by(BY_NAME[name])) == {"entropy_core"} | also


def test_adapters_and_tools_use_only_public_names():
    public = {*BY_NAME, "entropy.sdk", "entropy.tools", "entropy_core.sdk"} - {"entropy_wire"}
    used = {name for package in PACKAGES if package.name not in ORDER for name in others_imported_by(package)}
    assert {name for name in used if ours([name])} - public == set()


def test_no_part_touches_the_private_fields_of_another():
    owners, uses = defaultdict(set), set()
    for package in map(BY_NAME.get, ORDER):
        for path, tree in trees(package).items():
            part = f"{package.name}.{path.relative_to(package).parts[0]}"
            for node in ast.walk(tree):
                if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                    owners[node.name].add(part)
                elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    owners[node.id].add(part)
                elif isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
                    if ast.unparse(node.value) in ("self", "cls", "super()"):
                        owners[node.attr].add(part)
                    else:
                        uses.add((part, node.attr))
    libraries = {"_asdict", "_fields", "_make", "_replace", "_run"}  # of named tuples, and of asyncio's Handle
    assert len(uses) > 20
    assert {
        (part, name) for part, name in uses if name in owners.keys() - libraries and part not in owners[name]
    } == set()
