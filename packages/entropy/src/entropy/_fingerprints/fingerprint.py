"""Digests that change when an agent or a check is edited, and not when it merely runs.

Data counts by its value. A function of the user's counts by its syntax tree and by what it names: the user's other
functions and classes, and plain data. Left out are keys, clocks, and state, which is what that code itself writes to.
"""

import datetime
import enum
import functools
import inspect
import numbers
import re
import types
import uuid
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from entropy_core.adapters.base import Contents
from entropy_core.closures import closure_of, is_users_function, may_be_users_module
from entropy_core.text.secrets import is_secret_name
from entropy_core.text.values import attributes_of, by_value, digest

from .classes import extends_a_library, file_of, is_users_class, members_of
from .clocks import clocks_of
from .held import has_fingerprint, held_by
from .syntax import syntax_of

_CODE = "code:"  # starts a digest that has code in it. Logs before release 0.4 have none such
_LOOPBACK_PORT = re.compile(r"(?:(?<=//localhost)|(?<=//127\.0\.0\.1)|(?<=//\[::1\])):\d+")
_VALUES = (str, numbers.Number, bytes, datetime.date, datetime.time, datetime.timedelta, uuid.UUID, types.NoneType)
_COLLECTIONS = (dict, list, tuple, set, frozenset, deque, types.MappingProxyType)
_MAX_DEPTH = 20
_LARGE = 20

Memo = dict[Any, Any]


def fingerprint(value: Any, memo: Memo | None = None) -> str:
    """A digest of data by value, with the functions in it by their code.

    The cases of a dataset share a ``memo``, so a large table is read once, however many checks refer to it. With a
    ``memo``, fewer settings of a library's objects count, so that upgrading a judge's framework changes no case.
    """
    return _digest(_Walk.given, value, {} if memo is None else memo, lasting=memo is not None)


def holds_code(found: str | None) -> bool:
    """Whether a digest has code in it, so that it cannot be held against one from before release 0.4."""
    return found is not None and found.startswith(_CODE)


def _digest(describe: Callable[["_Walk", Any], Any], value: Any, memo: Memo, lasting: bool) -> str:
    walk = _Walk(memo, lasting, set(), set())
    described = describe(walk, value)
    if not walk.has_code:
        return digest(by_value(described))
    code = walk.finish()
    if walk.assigns or walk.mutates:  # only now is it known what is state
        walk = _Walk(memo, lasting, walk.assigns, walk.mutates)
        described, code = describe(walk, value), walk.finish()
    return _CODE + digest(by_value([described, code]))


class _Walk:
    """Functions, classes and objects are numbered as they are met, and each is described once, by ``finish``."""

    def __init__(self, memo: Memo, lasting: bool, assigns: set[str], mutates: set[str]) -> None:
        self.memo, self.lasting, self.assigns, self.mutates = memo, lasting, assigns, mutates
        self.has_code = self.in_libraries = False
        self.met: list[tuple[Any, bool]] = []
        self.numbers: dict[int, int] = {}
        self.asked: dict[int, tuple[object, Any]] = {}

    def given(self, value: Any, depth: int = 0) -> Any:
        """A value that was handed to us: all of it counts. Logs and default ids hold the digests of such data."""
        if depth > _MAX_DEPTH or type(value) is str:
            return value
        if isinstance(value, Mapping):
            return {key: self.given(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.given(item, depth + 1) for item in value]
        if isinstance(value, Contents):
            self.has_code = True
            return self.once(value.of, lambda walk, whole: walk.number(whole, in_libraries=True))
        if not (callable(value) or inspect.iscoroutinefunction(getattr(type(value), "run", None))):
            return value
        self.has_code |= not has_fingerprint(value) or id(value) in self.asked  # older logs left out a repeat
        return self.named(value, in_libraries=True)

    def named(self, value: Any, depth: int = 0, in_libraries: bool = False) -> Any:
        """A value that code refers to: plain data, the user's code, or else only its name or that of its class."""
        cls = type(value)
        if issubclass(cls, enum.Enum):
            return [value.name, self.named(value.value, depth)]
        if issubclass(cls, _VALUES):
            return _LOOPBACK_PORT.sub("", value) if isinstance(value, str) else value
        if cls is re.Pattern:
            return [value.pattern, value.flags]
        if depth > _MAX_DEPTH:
            return None
        if issubclass(cls, _COLLECTIONS):
            return self.once(value, _Walk.collection) if len(value) > _LARGE else self.collection(value, depth + 1)
        if has_fingerprint(value):
            if id(value) not in self.asked:
                self.asked[id(value)] = value, None  # its code may name it
                self.asked[id(value)] = value, self.given(value.fingerprint())
            return self.asked[id(value)][1]
        if is_users_function(value) or is_users_class(value) or is_users_class(cls):
            return self.number(value, in_libraries and extends_a_library(cls))
        if issubclass(cls, functools.partial):
            return [self.named(value.func, depth + 1), self.named(value.args, depth), self.named(value.keywords, depth)]
        if cls in (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType):
            owner = None if type(value.__self__) is types.ModuleType else value.__self__
            method = self.named(value.__func__) if cls is types.MethodType else value.__name__
            return method if owner is None else [method, self.named(owner, depth + 1, in_libraries)]
        if issubclass(cls, type | types.ModuleType | types.MethodDescriptorType):
            return None if may_be_users_module(value) else value.__name__  # see `function` for the user's
        if (wrapped := inspect.getattr_static(value, "__wrapped__", None)) is not None:
            return self.named(wrapped, depth + 1)
        if cls is types.FunctionType:  # a library's, which may have been made from the user's values
            held = {k: v for k, v in closure_of(value).items() if is_users_function(v) or issubclass(type(v), _VALUES)}
            return [value.__name__, self.variables(held)] if held else value.__name__
        if cls.__module__ == "operator" or cls is range:
            return repr(value)
        return self.number(value, in_libraries=True) if in_libraries or self.in_libraries else cls.__name__

    def number(self, value: Any, in_libraries: bool) -> list[Any]:
        self.has_code = True
        if self.numbers.setdefault(id(value), len(self.met)) == len(self.met):
            self.met.append((value, in_libraries or self.in_libraries))
        return ["number", self.numbers[id(value)]]

    def finish(self) -> list[Any]:
        found = []
        for value, in_libraries in self.met:  # it grows on the way
            self.in_libraries = in_libraries
            describe = self.cls if issubclass(type(value), type) else self.instance
            found.append(self.function(value) if type(value) is types.FunctionType else describe(value))
        return found

    def collection(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, set | frozenset):  # objects are left out, since they come in no fixed order
            return sorted(by_value(item) for item in value if isinstance(item, (tuple, enum.Enum, *_VALUES)))
        if isinstance(value, Mapping):
            items = sorted(value.items(), key=lambda item: by_value(item[0]))
            return {key: self.named(item, depth) for key, item in items if not (is_secret_name(key) or item is value)}
        return [self.named(item, depth) for item in list(value) if item is not value]

    def once(self, value: Any, describe: Callable[["_Walk", Any], Any]) -> Any:
        """The digest of something large, which many cases may share."""
        if id(value) not in self.memo:
            self.memo[id(value)] = value, None  # it may hold itself
            self.memo[id(value)] = value, _digest(describe, value, self.memo, self.lasting)
        return self.memo[id(value)][1]

    def variables(self, found: Mapping[str, Any], clocks: Mapping[str, Any] = {}, dot: str = "") -> dict[str, Any]:
        """Values by name, without state and keys. With a ``dot``, they are attributes."""
        described = {}
        for name, value in sorted(found.items()):
            cls = type(value)
            is_state = dot + name in self.assigns or (dot + name in self.mutates and issubclass(cls, _COLLECTIONS))
            if not (is_state or name in ("__name__", "__file__") or (cls is str and is_secret_name(name))):
                described[name] = cls.__name__
                with suppress(Exception):  # a proxy may refuse to be looked at outside its context
                    described[name] = (issubclass(cls, _VALUES) and clocks.get(name)) or self.named(value)
        return described

    def clocks(self, file: str | None) -> dict[str, Any]:
        if file not in self.memo:
            self.memo[file] = clocks_of(file)
        clocks: dict[str, Any] = self.memo[file]
        return clocks

    def function(self, function: types.FunctionType) -> Any:
        syntax, code = syntax_of(function), function.__code__
        self.assigns |= syntax.assigns
        self.mutates |= syntax.mutates
        scopes = function.__globals__, closure_of(function)
        outer = {name: scope[name] for scope in scopes for name in syntax.reads if name in scope}
        positional = code.co_varnames[: code.co_argcount]
        defaults = dict(zip(positional[::-1], (function.__defaults__ or ())[::-1], strict=False))
        defaults |= function.__kwdefaults__ or {}
        found = [syntax.digest, self.variables(outer, self.clocks(code.co_filename)), self.variables(defaults)]
        modules = [outer[name] for name in sorted(outer) if may_be_users_module(outer[name])]
        for module in modules:
            used = {name: item for name, item in sorted(vars(module).items()) if f".{name}" in syntax.reads}
            modules += [item for item in used.values() if may_be_users_module(item) and item not in modules]
            found.append(self.variables(used, self.clocks(vars(module).get("__file__")), "."))
        return found

    def cls(self, cls: Any) -> Any:
        found = members_of(cls)
        if issubclass(cls, enum.Enum):
            found = {name: item for name, item in found.items() if is_users_function(item)} | dict(cls.__members__)
        elif issubclass(cls, BaseModel) and not extends_a_library(cls):
            with suppress(Exception):  # a field may have a type that JSON cannot describe
                found["model_json_schema"] = cls.model_json_schema() | {"description": None}
        return [cls.__name__, self.variables(found, self.clocks(file_of(cls)), ".")]

    def instance(self, value: Any) -> Any:
        cls, own, held = type(value), {}, []
        if is_users_class(cls):
            with suppress(Exception):  # a proxy may refuse to be looked at outside its context
                own = attributes_of(value)
        if extends_a_library(cls):  # the user's attributes are those that the user's methods name
            methods = [syntax_of(item) for item in members_of(cls).values() if is_users_function(item)]
            own = {name: item for name, item in own.items() if any(f".{name}" in one.reads for one in methods)}
            if self.in_libraries:
                held = [[name, self.named(item)] for name, item in held_by(value, own, self.lasting)]
        clocks = {name[1:]: how for name, how in self.clocks(file_of(cls)).items() if name[0] == "."} if own else {}
        return [self.named(cls), self.variables(own, clocks, "."), held]
