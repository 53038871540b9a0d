"""The public names that a plugin's command is built from."""

from ._endpoints import endpoint_options
from ._loading import cases_options, load_agent, load_cases, selection_options
from ._messages import held_warnings, tell
from ._options import FILE, budget_options, json_option, make_budget, make_suite, suite_options
from ._outcome import check_reports, exit_code, was_measured, write_reports
from ._show import trace_lines
from ._streams import reserved_stdout

__all__ = [
    "FILE",
    "budget_options",
    "cases_options",
    "check_reports",
    "endpoint_options",
    "exit_code",
    "held_warnings",
    "json_option",
    "load_agent",
    "load_cases",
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
