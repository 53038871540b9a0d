"""Which classes are the user's, and what the user wrote in them."""

import functools
import inspect
import sys
from typing import Any

from entropy_core.closures import LIBRARIES, is_users_function


def file_of(cls: type) -> str | None:
    return getattr(sys.modules.get(cls.__module__), "__file__", None)


def _package_of(cls: type) -> str:
    return str(cls.__module__).partition(".")[0]


def is_users_class(value: Any) -> bool:
    if not issubclass(type(value), type):
        return False
    if file := file_of(value):
        return not file.startswith(LIBRARIES)
    # It has no file if it is from a notebook, or was written in C.
    return any(map(is_users_function, vars(value).values())) or value.__module__ == "__main__"


def extends_a_library(cls: type) -> bool:
    """Whether its instances may have attributes that the user did not give them."""
    packages = {_package_of(base) for base in cls.__mro__ if not is_users_class(base)}
    return bool(packages - sys.stdlib_module_names - {"pydantic"})


def members_of(cls: type) -> dict[str, Any]:
    """The methods and constants that the user wrote in a class and its bases, without those that Python adds."""
    found = {}
    for base in filter(is_users_class, cls.__mro__[::-1]):
        for name, member in vars(base).items():
            item = _function_behind(member)
            if name.startswith("__") and name.endswith("__"):
                # Those that `dataclass` writes have no file, and differ between versions of Python.
                inner = inspect.unwrap(item) if inspect.isfunction(item) else None
                code = inner.__code__ if inner and is_users_function(inner) else None
                if code and not (file_of(base) and code.co_filename.startswith("<")) and "__annotate" not in name:
                    found[name] = item
            elif not name.startswith("_") or is_users_function(item) or type(item) in (str, int, float):
                found[name] = item
    return found


def _function_behind(member: Any) -> Any:
    if type(member) in (staticmethod, classmethod):
        return member.__func__
    if type(member) is property:
        return member.fget
    return member.func if type(member) is functools.cached_property else member
