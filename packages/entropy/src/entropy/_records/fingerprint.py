"""Fingerprints that change when an agent's or a check's definition does, and not when it merely runs.

Code counts by its bytecode and the settings that it reads: the text, numbers and functions of the user's
that it names. What it writes to is state (a counter, a list of calls), and keys and URLs are the client's
settings, which may change between a run and its resumption.
"""

import dis
import functools
import inspect
import os
import re
import site
import sys
import types
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from .secrets import is_secret_name
from .values import by_value, digest

_CORE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = (
    os.path.dirname(os.__file__) + os.sep,
    *site.getsitepackages(),
    site.getusersitepackages(),
    _CORE,
    "<frozen",
)
_MUTATORS = {"append", "appendleft", "add", "extend", "insert", "update", "setdefault", "pop", "popleft", "remove"}
_BOOKKEEPING = {"_home", "_notes", "_rebuild"}  # what we keep on a bound agent
_URL = re.compile(r"https?://\S+")
_MAX_DEPTH = 20


def fingerprint(value: Any) -> str:
    """A digest of data by value, with the functions in it by their code."""
    return digest(by_value(_Describer().definition(value)))


def definition_of(instance: object) -> Any:
    """The methods and settings of an object, as data."""
    describer = _Describer()
    describer.seen[id(instance)] = instance
    return describer.instance(instance, 0)


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


@functools.lru_cache(maxsize=1024)
def _names(code: types.CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The outer variables that code reads, and the variables and attributes that it changes."""
    read, written = set(), set()
    for inner in _codes(code):
        steps = list(dis.get_instructions(inner))
        for position, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
                read.add(step.argval)
            elif step.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"):
                written.add(step.argval)
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _MUTATORS:
                written.add(steps[position - 1].argval)
            elif step.opname == "STORE_SUBSCR" and (target := step.positions):
                # What is assigned into starts where the whole target does.
                written.update(
                    other.argval
                    for other in steps[:position]
                    if other.opname in ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_ATTR")
                    and other.positions
                    and (other.positions.lineno, other.positions.col_offset) == (target.lineno, target.col_offset)
                )
    return frozenset(read), frozenset(name for name in written if isinstance(name, str))


def _is_users(function: Any) -> bool:
    return isinstance(function, types.FunctionType) and not function.__code__.co_filename.startswith(_LIBRARIES)


def _is_users_module(value: Any) -> bool:
    return isinstance(value, types.ModuleType) and not (vars(value).get("__file__") or "<").startswith(
        (*_LIBRARIES, "<")
    )


class _Describer:
    def __init__(self) -> None:
        self.seen: dict[int, object] = {}

    def definition(self, value: Any, depth: int = 0) -> Any:
        """A value that was handed to us as a definition: all of it counts."""
        if depth > _MAX_DEPTH:
            return value
        if isinstance(value, Mapping):
            return {key: self.definition(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.definition(item, depth + 1) for item in value]
        if callable(value) or inspect.iscoroutinefunction(getattr(value, "run", None)):
            return self.code(value, depth)
        return value

    def code(self, value: Any, depth: int) -> Any:
        name = getattr(value, "__name__", type(value).__name__)
        if id(value) in self.seen or depth > _MAX_DEPTH:
            return name
        self.seen[id(value)] = value
        depth += 1
        if isinstance(value, functools.partial):
            given = {f"_{position}": item for position, item in enumerate(value.args)} | value.keywords
            return [self.code(value.func, depth), self.settings(given, frozenset(), depth)]
        if isinstance(value, types.MethodType):
            return [self.code(value.__func__, depth), self.code(value.__self__, depth)]
        if not isinstance(value, type) and callable(getattr(type(value), "fingerprint", None)):
            return self.definition(value.fingerprint(), depth)
        if isinstance(value, types.FunctionType) and _is_users(value):
            return self.function(value, depth)
        if hasattr(value, "__wrapped__"):
            return self.code(value.__wrapped__, depth)
        if isinstance(value, types.FunctionType | types.BuiltinFunctionType | types.ModuleType):
            return name
        return self.instance(value, depth)

    def function(self, function: types.FunctionType, depth: int) -> Any:
        code = function.__code__
        read, written = _names(code)
        outer = {name: function.__globals__[name] for name in read if name in function.__globals__}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                outer[name] = cell.cell_contents
        for name, module in list(outer.items()):
            if _is_users_module(module):
                used = {attribute for inner in _codes(code) for attribute in inner.co_names}
                outer |= {f"{name}.{key}": item for key, item in vars(module).items() if key in used}
        outer |= dict(
            zip(code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1], strict=False)
        )
        outer |= function.__kwdefaults__ or {}
        body = [
            [inner.co_code.hex(), inner.co_names, [c for c in inner.co_consts if not isinstance(c, types.CodeType)]]
            for inner in _codes(code)
        ]
        return [body, self.settings(outer, written, depth)]

    def instance(self, value: Any, depth: int) -> Any:
        cls = value if isinstance(value, type) else type(value)
        methods = {name: item for base in cls.__mro__[::-1] for name, item in vars(base).items() if _is_users(item)}
        if not methods and not _is_users_module(sys.modules.get(cls.__module__)):
            return cls.__name__
        written = frozenset().union(*(_names(m.__code__)[1] for name, m in methods.items() if name != "__init__"))
        found = {name: item for name, item in vars(cls).items() if not name.startswith("_")}
        if value is not cls:
            found |= {name: item for name, item in getattr(value, "__dict__", {}).items() if name not in _BOOKKEEPING}
        return [cls.__name__, self.settings(found | methods, written, depth)]

    def settings(self, found: Mapping[str, Any], written: frozenset[str], depth: int) -> dict[str, Any]:
        return {
            name: self.setting(found[name], depth)
            for name in sorted(found)
            if name not in written and not is_secret_name(name)
        }

    def setting(self, value: Any, depth: int) -> Any:
        """A value that code refers to: it counts as far as it looks like a setting."""
        if isinstance(value, str):
            return None if _URL.fullmatch(value) else value
        if isinstance(value, int | float | frozenset):
            return value
        if isinstance(value, re.Pattern):
            return value.pattern
        if depth > _MAX_DEPTH or id(value) in self.seen:
            return None
        if isinstance(value, dict):
            # Flags and counters that tests and dashboards keep in a dict are not settings.
            items = {str(key): item for key, item in value.items() if not isinstance(item, int)}
            return self.settings(items, frozenset(), depth + 1)
        if isinstance(value, list | tuple):
            return [self.setting(item, depth + 1) for item in value]
        if isinstance(value, set):
            return value
        return self.code(value, depth) if callable(value) or hasattr(value, "__dict__") else None
