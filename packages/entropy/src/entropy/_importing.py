"""An agent named by where it can be imported from."""

import importlib
import importlib.util
import os
import sys
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from entropy_core.adapters.base import BaseAdapter
from entropy_core.adapters.driver import Driver
from entropy_core.adapters.finding import find_adapter
from entropy_core.errors import UsageError
from entropy_core.text.values import digest


def from_import(target: str, folder: str | os.PathLike[str] | None = None) -> BaseAdapter:
    """Bind an agent by where it can be imported from.

    The result is pickled as its name, so other processes import it and need not receive it.

    Args:
        target: ``"module:agent"`` or ``"file.py:agent"``.
        folder: Where to look first. By default, the current folder.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        UsageError: It cannot be found, its module raises an exception, or no adapter knows it.
    """
    base = Path(folder or ".").resolve()
    bound = find_adapter(import_named(target, "agent", base))()
    Driver(bound).pickle_as(from_import, target, str(base))
    return bound


def import_named(target: str, noun: str, folder: str | os.PathLike[str] | None = None) -> Any:
    """Import the object that ``"module:name"`` or ``"file.py:name"`` names.

    Args:
        target: The name.
        noun: What it should be, such as ``"agent"``, for an error's message.
        folder: Where to look first. By default, the current folder.

    Raises:
        UsageError: If it cannot be found, or its module raises an exception.
    """
    source, _, attribute = target.rpartition(":")
    if not source or not all(part.isidentifier() for part in attribute.split(".")):
        raise UsageError(f"{target!r} does not name the {noun}. Write module:{noun} or file.py:{noun}.")
    base = Path(folder or ".").resolve()
    try:
        module = _load_file(base / source) if source.endswith(".py") else _load_module(source, base)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"Importing {source} raised {type(error).__name__}: {error}{_clash(error)}") from error
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        names = ", ".join(name for name in vars(module) if not name.startswith("_"))
        raise UsageError(f"{source} has no {attribute!r} (found: {names or 'nothing'}).") from None


def _clash(error: BaseException) -> str:
    """If an import failed because the user's module hides an installed one, as `agents` often does, say so."""
    name = (error.name or "").partition(".")[0] if isinstance(error, ImportError) else ""
    specs = (PathFinder.find_spec(name, [entry]) for entry in sys.path) if name else ()
    places = list(dict.fromkeys(Path(spec.origin).resolve() for spec in specs if spec and spec.origin))
    if len(places) < 2:
        return ""
    yours = places[0].parent if places[0].stem == "__init__" else places[0]
    return f". Your {yours} hides the installed package `{name}`: rename it."


def _load_module(name: str, folder: Path) -> ModuleType:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    return importlib.import_module(name)


def _load_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))  # as `python file.py` does, for the file's neighbours
    for name in (path.stem, f"{path.stem}_{digest(str(path))}"):  # the second, if another module has its name
        if name not in sys.modules:
            break
        if Path(getattr(sys.modules[name], "__file__", None) or "").resolve() == path.resolve():
            return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader  # true of any .py file
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
