"""The EntroPy command line, and the pieces with which a plugin adds a command to it."""

# ruff: noqa: F405
import importlib as _importlib
import typing as _typing

from ._codes import BAD_USAGE, CRASHED, FAILED, FINE, UNDECIDED
from ._main import main

if _typing.TYPE_CHECKING:
    from ._pieces import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # Loaded on first use, so that `main` is running, and gives the exit code, if an import fails.
        if name not in __all__:
            raise AttributeError(f"module 'entropy_cli' has no attribute {name!r}")
        return getattr(_importlib.import_module("._pieces", __name__), name)


__all__ = [
    "BAD_USAGE",
    "CRASHED",
    "FAILED",
    "FILE",
    "FINE",
    "UNDECIDED",
    "budget_options",
    "cases_options",
    "check_reports",
    "endpoint_options",
    "exit_code",
    "held_warnings",
    "json_option",
    "load_agent",
    "load_cases",
    "main",
    "make_budget",
    "make_suite",
    "reserved_stdout",
    "selection_options",
    "suite_options",
    "tell",
    "trace_lines",
    "was_measured",
    "write_reports",
]
