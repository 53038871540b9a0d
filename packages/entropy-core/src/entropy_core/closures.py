"""What a function refers to outside itself, and whether code is the user's or a library's."""

import inspect
import os
import site
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

_CORE = os.path.dirname(__file__)
LIBRARIES = (
    os.path.dirname(os.__file__) + os.sep,
    *site.getsitepackages(),
    site.getusersitepackages(),
    _CORE.removesuffix("_core"),  # our packages, wherever they are installed
    _CORE.removesuffix(os.path.join("-core", "src", "entropy_core")),  # or checked out
    "<frozen",
)


def is_users_function(value: Any) -> bool:
    return type(value) is FunctionType and not value.__code__.co_filename.startswith(LIBRARIES)


def may_be_users_module(value: Any) -> bool:
    """A module with no file is a notebook's or a namespace package, unless it is built in."""
    if type(value) is not ModuleType or value.__name__.partition(".")[0] in sys.stdlib_module_names:
        return False
    return not (vars(value).get("__file__") or "").startswith(LIBRARIES)


def code_objects(code: CodeType) -> Iterator[CodeType]:
    """A function's code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def closure_of(function: FunctionType) -> dict[str, Any]:
    """The variables that a function takes from the functions around it.

    Args:
        function: A function written in Python.

    Returns:
        Their values by name, in the order of the function's cells. One that is not assigned yet is left out.
    """
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            found[name] = cell.cell_contents
    return found


def values_named_by(function: FunctionType, *, deep: bool = False) -> list[Any]:
    """The objects that a function refers to. An adapter finds the sub-agents and models behind a tool with this.

    Args:
        function: A function written in Python.
        deep: Also give what the function wraps, its defaults, the globals of its inner functions, and what it
            takes from the user's modules. Of a library's function, only its closure and what it wraps are given.

    Returns:
        The values of its closure and then its globals. One may come twice, and ``None`` may be among them.
    """
    if not deep:
        try:
            names = inspect.getclosurevars(function)
        except ValueError:  # it names a variable that is not assigned yet
            return []
        return [*names.nonlocals.values(), *names.globals.values()]
    found = [getattr(function, "__wrapped__", None), *closure_of(function).values()]
    if is_users_function(function):
        found += [function.__defaults__, function.__kwdefaults__]
        used = [name for code in code_objects(function.__code__) for name in code.co_names]
        for name in used:
            found.append(value := function.__globals__.get(name))
            if may_be_users_module(value):
                found += [vars(value).get(attribute) for attribute in used]
    return found
