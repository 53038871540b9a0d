"""The EntroPy command line, and the pieces with which a plugin adds a command to it."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._codes import BAD_USAGE, CRASHED, FAILED, FINE, UNDECIDED
from ._main import main

if TYPE_CHECKING:
    from ._endpoints import endpoint_options
    from ._experiment import variant_targets
    from ._loading import cases_options, load_agent, load_cases, selection_options
    from ._messages import drop_shown, held_warnings, tell
    from ._options import (
        FILE,
        budget_options,
        import_options,
        json_option,
        make_budget,
        make_rules,
        make_suite,
        report_option,
        suite_options,
        verdict_options,
    )
    from ._outcome import check_reports, comparison_text, exit_code, was_measured, write_reports
    from ._show import trace_lines
    from ._streams import reserved_stdout
else:
    # Loaded on first use, so that `main` is running, and gives the exit code, if an import fails.
    _HOMES = ("._endpoints", "._loading", "._messages", "._options", "._outcome", "._show", "._streams", "._experiment")

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = (import_module(home, __name__) for home in _HOMES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    def __dir__():
        return __all__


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
    "comparison_text",
    "drop_shown",
    "endpoint_options",
    "exit_code",
    "held_warnings",
    "import_options",
    "json_option",
    "load_agent",
    "load_cases",
    "main",
    "make_budget",
    "make_rules",
    "make_suite",
    "report_option",
    "reserved_stdout",
    "selection_options",
    "suite_options",
    "tell",
    "trace_lines",
    "variant_targets",
    "verdict_options",
    "was_measured",
    "write_reports",
]
