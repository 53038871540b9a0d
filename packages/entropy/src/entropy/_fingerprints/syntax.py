"""What a function's syntax tree says: its digest, the names that it reads and those that it writes to."""

import ast
import dis
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from entropy_core.closures import code_objects
from entropy_core.text.values import digest

from .source import Definition, definition_of, shape

_MUTATORS = {"append", "appendleft", "add", "extend", "insert", "update", "setdefault", "clear"}
_MUTATORS |= {"pop", "popleft", "remove", "discard"}
_LOADS_A_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_MOST_KEPT = 10_000


class Syntax(NamedTuple):
    """An attribute's name has a dot before it. ``assigns`` get new values, and ``mutates`` are changed in place."""

    digest: str
    reads: frozenset[str]
    assigns: frozenset[str]
    mutates: frozenset[str]


_Found = tuple[str, set[str], set[str], set[str]]
_known: dict[tuple[CodeType, str], Syntax] = {}


def syntax_of(function: FunctionType) -> Syntax:
    """Code whose source is gone or was edited counts by its compiled form, which errs toward a change."""
    code = function.__code__
    if (found := _known.get((code, code.co_filename))) is None:
        steps = [step for inner in code_objects(code) for step in dis.get_instructions(inner)]
        node = definition_of(code, function.__globals__)
        text, reads, assigns, mutates = _from_tree(node) if node else _from_steps(code, steps)
        if code.co_name in ("__init__", "__post_init__"):
            assigns, mutates = ({name for name in names if name[:1] != "."} for names in (assigns, mutates))
        outer = {step.argval for step in steps if step.opname in _LOADS_A_GLOBAL} | {*code.co_freevars}
        kept = (frozenset(n for n in names if n[:1] == "." or n in outer) for names in (reads, assigns, mutates))
        if len(_known) > _MOST_KEPT:
            _known.clear()
        found = _known[code, code.co_filename] = Syntax(text, *kept)
    return found


def _from_tree(node: Definition) -> _Found:
    """A function's digest and the names that it uses. Decorators and defaults count elsewhere, by their values."""
    given = node.args
    groups = given.posonlyargs, given.args, [given.vararg], given.kwonlyargs, [given.kwarg]
    head = [isinstance(node, ast.AsyncFunctionDef), [[one.arg for one in group if one] for group in groups]]
    reads, stored, mutates, declared = set[str](), set[str](), set[str](), set[str]()
    for one in _flattened(node.body):
        if isinstance(one, ast.Global | ast.Nonlocal):
            declared.update(one.names)
        elif isinstance(one, ast.Name | ast.Attribute | ast.Subscript):
            reads.add(name_of(one))
            if not isinstance(one.ctx, ast.Load):
                (mutates if isinstance(one, ast.Subscript) else stored).add(name_of(one))
            elif isinstance(one, ast.Attribute) and one.attr in _MUTATORS:
                mutates.add(name_of(one.value))
    assigns = {name for name in stored if name[0] == "." or name in declared}
    return tree_digest([head, node.body]), reads, assigns, mutates


def _from_steps(code: CodeType, steps: list[dis.Instruction]) -> _Found:
    reads, assigns, mutates = set(), set(), set()
    last: dict[Any, str] = {}  # the last name that was read by an expression that starts at a place
    for step in steps:
        start = step.positions and (step.positions.lineno, step.positions.col_offset)
        action, _, kind = step.opname.partition("_")
        name = f".{step.argval}" if kind in ("ATTR", "METHOD") else step.argval
        if step.opname == "STORE_SUBSCR" or (kind in ("ATTR", "METHOD") and step.argval in _MUTATORS):
            mutates.add(last.get(start, ""))
        if kind in ("GLOBAL", "NAME", "DEREF", "ATTR", "METHOD"):
            reads.add(name)
            last[start] = name
            assigns |= {name} if action == "STORE" else set()
    return digest(ascii(shape(code))), reads, assigns, mutates


def name_of(node: ast.AST) -> str:
    """The name that an expression uses: ``a`` for ``a[key]``, and ``.b`` for ``a.b[key]``."""
    while isinstance(node, ast.Subscript):
        node = node.value
    return f".{node.attr}" if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def _flattened(tree: Any) -> Iterator[Any]:
    """A tree's nodes, fields and values in order, without those that mean nothing or that only some Pythons have."""
    stack = [tree]
    while stack:
        yield (item := stack.pop())
        if isinstance(item, list):
            stack += [")", *(part for part in reversed(item) if not _is_blank(part))]
        elif isinstance(item, ast.JoinedStr):  # some versions put empty text between its fields
            stack.append([part for part in item.values if not (isinstance(part, ast.Constant) and part.value == "")])
        elif isinstance(item, ast.Constant):
            stack.append(ascii(item.value))
        elif isinstance(item, ast.AST):
            stack.append(")")
            for name, value in sorted(ast.iter_fields(item), key=lambda field: field[0]):
                if value is not None and value != [] and name not in ("msg", "ctx"):  # "msg" is an assert's message
                    stack += [value, name]


def _is_blank(node: Any) -> bool:
    """Whether it is a docstring, or another statement that does nothing."""
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def tree_digest(tree: Any) -> str:
    parts = (type(one).__name__ if isinstance(one, ast.AST | list) else one for one in _flattened(tree))
    return digest(ascii(list(parts)))
