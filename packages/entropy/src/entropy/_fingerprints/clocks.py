"""Find the variables that are set from a clock, as ``STARTED = time.time()`` is.

Their values differ in every process, so they count by the expressions that set them. A value alone cannot show this:
a large number may as well be a threshold.
"""

import ast
import sys
from collections import defaultdict
from functools import lru_cache

from entropy_core.closures import may_be_users_module

from .source import parsed, source_of
from .syntax import name_of, tree_digest

_CLOCKS = {"time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns", "now", "utcnow", "today"}
_CLOCKS |= {"uuid1", "uuid4"}
_AROUND_A_CLOCK = {"datetime", "dt", "date", "timedelta", "timezone", "UTC", "uuid", "int", "float", "round", "str"}


def clocks_of(file: str | None) -> dict[str, list[str]]:
    """The names that a file only ever sets from a clock or a new UUID, each with the digests of those expressions.

    An attribute's name has a dot before it. The names that it imports from the user's other files are among them.
    """
    own, imports = _scan(source_of(file or ""))
    found = dict(own)
    modules = (
        {key: module for key, module in list(sys.modules.items()) if may_be_users_module(module)} if imports else {}
    )
    for source, original, name in imports:
        for key, module in modules.items():
            if f".{key}".endswith(f".{source}"):  # the import may be relative
                theirs = _scan(source_of(vars(module).get("__file__") or ""))[0]
                found |= {name: theirs[original]} if original in theirs else {}
    return found


@lru_cache(maxsize=64)
def _scan(source: str) -> tuple[dict[str, list[str]], list[tuple[str, str, str]]]:
    """A file's clocks, and the module, the name there and the name here of each thing that it only imports."""
    values: dict[int, ast.expr | None] = {}
    given: dict[str, list[ast.expr | None]] = defaultdict(list)
    imports = []
    for node in ast.walk(parsed(source)):  # a statement comes before its targets
        if isinstance(node, ast.Assign | ast.AnnAssign):
            values |= {id(one): node.value for one in (node.targets if isinstance(node, ast.Assign) else [node.target])}
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            given[name_of(node)].append(values.get(id(node)))
        elif isinstance(node, ast.arg):
            given[node.arg].append(None)
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports += [(node.module, one.name, one.asname or one.name) for one in node.names]
    found: dict[str, list[str]] = {}
    for name, expressions in given.items():
        if all(one and _is_clock(one, found) for one in expressions):
            earlier = [found.get(name_of(part), ()) for one in expressions if one for part in ast.walk(one)]
            found[name] = sorted({*map(tree_digest, expressions)}.union(*earlier))
    return found, [one for one in imports if one[2] not in given]


def _is_clock(expression: ast.expr, clocks: dict[str, list[str]]) -> bool:
    """Whether it reads a clock, and names nothing else whose value could have been edited."""
    nodes = list(ast.walk(expression))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    called = {name_of(node.func).lstrip(".") for node in nodes if isinstance(node, ast.Call)}
    return bool(called & _CLOCKS or names & clocks.keys()) and names <= {*_CLOCKS, *_AROUND_A_CLOCK, *clocks}
