"""Find the syntax tree of a function that is running.

A file may have been edited since it was imported. So its text is compiled again, and a definition in it is taken only
if it gives the code that is running.
"""

import __future__

import ast
import linecache
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import CodeType
from typing import Any

from entropy_core.closures import LIBRARIES, code_objects, may_be_users_module

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def source_of(filename: str) -> str:
    """The text of a file or of a notebook's cell as it is now, or nothing."""
    linecache.checkcache(filename)
    return "".join(linecache.getlines(filename))


def is_in_users_source(number: str) -> bool:
    """Whether this number is written in any of the user's files that this process has loaded."""
    modules = [vars(module).get("__file__") for module in list(sys.modules.values()) if may_be_users_module(module)]
    # A notebook's cells are in the line cache, and so is each file whose functions have been fingerprinted.
    files = {file for file in (*modules, *list(linecache.cache)) if file and not file.startswith(LIBRARIES)}
    return any(re.search(rf"\b{number}\b", source_of(file)) for file in files)


@lru_cache(maxsize=32)
def parsed(source: str) -> ast.Module:
    """The tree of a file, which callers share and must not change. It is empty if the text is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they were given when it was imported
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def definition_of(code: CodeType, namespace: Mapping[str, Any]) -> Definition | None:
    """The ``def`` or ``lambda`` that gives this code, whose globals are ``namespace``, if its source still has one."""
    source, flags = source_of(code.co_filename), code.co_flags & __future__.annotations.compiler_flag
    # pytest leaves its rewriting module in each file whose asserts it rewrote.
    rewriter = namespace.get("@pytest_ar") if any("@pytest_ar" in c.co_names for c in code_objects(code)) else None
    config = rewriter and getattr(namespace.get("__loader__"), "config", None)
    for by_statement in (False, True):  # a notebook compiles each statement by itself, which gives other code
        compiled = _compiled(source, flags, by_statement, rewriter, config)
        found = [other for other in compiled if other.co_name == code.co_name]
        if same := [other for other in found if other == code] or [o for o in found if shape(o) == shape(code)]:
            return _node_of(same[0], source)
    return None


def shape(code: Any) -> Any:
    """Compiled code as data, without its place in a file. It differs between versions of Python."""
    if isinstance(code, CodeType):
        arguments = [code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags]
        names = [code.co_names, code.co_varnames, code.co_freevars]
        return [code.co_code.hex(), code.co_exceptiontable.hex(), arguments, names, [*map(shape, code.co_consts)]]
    return sorted(map(ascii, code)) if isinstance(code, frozenset) else ascii(code)


@lru_cache(maxsize=32)
def _compiled(source: str, flags: int, by_statement: bool, rewriter: Any, config: Any) -> list[CodeType]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source) if rewriter else parsed(source)
            if rewriter:
                rewriter.rewrite_asserts(tree, source.encode(), None, config)
            units = [ast.Module([statement], []) for statement in tree.body] if by_statement else [tree]
            flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            return [code for unit in units for code in code_objects(compile(unit, "", "exec", flags, True))]
    except Exception:  # a half-made edit, or a pytest whose rewriter is called otherwise
        return []


def _node_of(code: CodeType, source: str) -> Definition | None:
    nodes = _definitions(source).get((code.co_name, code.co_firstlineno), [])
    if len(nodes) > 1:  # lambdas on one line: take the innermost whose body holds one of the instructions
        nodes = [node for node in nodes if isinstance(node, ast.Lambda) and any(_inside(code, node.body))]
    return max(nodes, key=lambda node: node.col_offset, default=None)


def _inside(code: CodeType, body: ast.expr) -> Iterator[bool]:
    first, last = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    for line, end_line, column, end_column in code.co_positions():
        yield column is not None and first <= (line, column) and (end_line, end_column) <= last


@lru_cache(maxsize=32)
def _definitions(source: str) -> dict[tuple[str, int], list[Definition]]:
    """The functions that a source defines, by name and first line."""
    found: dict[tuple[str, int], list[Definition]] = {}
    for node in ast.walk(parsed(source)):
        if isinstance(node, Definition):
            first = (*getattr(node, "decorator_list", ()), node)[0]
            found.setdefault((getattr(node, "name", "<lambda>"), first.lineno), []).append(node)
    return found
