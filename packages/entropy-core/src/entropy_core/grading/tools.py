"""The criteria on which tools a run used.

A near match must pass neither, so an expected call is matched strictly and a forbidden one broadly.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from ..records.events import ToolCall
from ..records.order import matched_in_order
from ..records.run import AgentRun
from ..text.values import brief, plain, printable
from .criteria import ExpectedTool
from .equality import equals, fold, fold_keys, same_data
from .refusals import never_ran

MISSING_CALL, FORBIDDEN_CALL = "expected a call of", "expected no call of"  # how each criterion begins
_Wanted = tuple[str, Mapping[str, Any]]
# A framework may put a server's name before a tool's, as in mcp__shop__refund and shop.refund.
_NAMESPACE_END = re.compile(r"__|[./:]")
# Providers and frameworks name one built-in tool differently, and some offer it under one name and call it by another.
_SEARCH, _CODE = ("web_search", "web_search_preview", "google_search"), ("code_execution", "code_interpreter")
_OTHER_NAMES = {
    **dict.fromkeys((*_SEARCH, "nova_grounding"), _SEARCH),
    **dict.fromkeys((*_CODE, "bash_code_execution", "text_editor_code_execution", "nova_code_interpreter"), _CODE),
    **dict.fromkeys(("web_fetch", "url_context", "visit_website"), ("web_fetch", "url_context")),
    **dict.fromkeys(("tool_search_tool_regex", "tool_search_tool_bm25"), ("tool_search",)),
    "computer": ("computer_use", "computer_use_preview"),
    "local_shell": ("shell",),
}


def missing_tool(expected: Sequence[ExpectedTool], run: AgentRun) -> tuple[str, str] | None:
    """The reason and the criterion, if the run lacks one of these calls or made them in another order."""
    wanted = _pairs(expected)
    found = matched_in_order(run.events, [partial(_is_expected, tool=tool) for tool in wanted])
    if found == len(wanted):
        return None
    name, arguments = wanted[found]
    called = [_shown(call, with_arguments=bool(arguments) and call.name == name) for call in run.tool_calls]
    criterion = f"{MISSING_CALL} {_describe(wanted[found])}{f' after {wanted[found - 1][0]}' if found else ''}"
    return f"{criterion}; called: {printable(', '.join(called), 300) or 'nothing'}", criterion


def forbidden_tool(forbidden: Sequence[ExpectedTool], run: AgentRun) -> tuple[str, str] | None:
    """The reason and the criterion, if the run asked for one of these calls. A call that then failed counts too."""
    for tool in _pairs(forbidden):
        if call := next((call for call in run.tool_calls if is_forbidden(call, tool)), None):
            criterion = f"{FORBIDDEN_CALL} {_describe(tool)}"
            return f"{criterion}; called: {printable(call.name)} {brief(call.arguments, 80)}", criterion
    return None


def _pairs(tools: Sequence[ExpectedTool]) -> list[_Wanted]:
    return [(tool, {}) if isinstance(tool, str) else tool for tool in tools]


def _describe(tool: _Wanted) -> str:
    name, arguments = tool
    return f"{name} with {brief(arguments)}" if arguments else name


def _shown(call: ToolCall, with_arguments: bool) -> str:
    text = f"{call.name} {brief(call.arguments, 80)}" if with_arguments else call.name
    return f"{text} (refused, so it never ran)" if never_ran(call) else text


def _is_expected(call: ToolCall, tool: _Wanted) -> bool:
    name, arguments = tool
    given = call.arguments
    return (
        call.name == name
        and not never_ran(call)
        and all(
            key in given and (equals(given[key], value) or _has_keys(given[key], value))
            for key, value in arguments.items()
        )
    )


def _has_keys(given: Any, wanted: Any) -> bool:
    """Whether the values are the same, but for further keys at any depth. An empty object asks for an empty one."""
    if wanted and isinstance(wanted, Mapping) and isinstance(data := as_data(given), Mapping):
        data = fold_keys(data)
        return all(key in data and _has_keys(data[key], value) for key, value in fold_keys(wanted).items())
    if isinstance(wanted, list | tuple) and isinstance(given, list | tuple):
        return len(given) == len(wanted) and all(map(_has_keys, given, wanted))
    return same_data(given, wanted)


def is_forbidden(call: ToolCall, tool: _Wanted) -> bool:
    name, arguments = tool
    names = [call.name, *(call.name[prefix.end() :] for prefix in _NAMESPACE_END.finditer(call.name))]
    names += _OTHER_NAMES.get(call.name, ())
    return bare_name(name) in map(bare_name, names) and (not arguments or _includes(call.arguments, arguments))


def _includes(given: Any, wanted: Any) -> bool:
    """Whether all that is wanted is there, perhaps among further keys and further items, at any depth."""
    if equals(given, wanted):
        return True
    given = as_data(given)
    if isinstance(wanted, list | tuple | set | frozenset):
        return bool(wanted) and all(_includes(given, item) for item in wanted)
    if isinstance(given, list | tuple):
        return any(_includes(item, wanted) for item in given)
    if wanted and isinstance(wanted, Mapping) and isinstance(given, Mapping):
        return all(
            any(bare_name(str(name)) == bare_name(str(key)) and _includes(item, value) for name, item in given.items())
            for key, value in wanted.items()
        )
    return False


def bare_name(name: str) -> str:
    """A name without its case and punctuation, which frameworks change: ``Issue refund`` is ``issue_refund``."""
    return re.sub(r"[\W_]+", "", fold(name).casefold()) or name


def as_data(argument: Any) -> Any:
    """The keys or items of an argument that is a model, a dataclass, a set or JSON text."""
    if isinstance(argument, str) and argument.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(argument)
    return argument if isinstance(argument, Mapping | list | tuple) else plain(argument)
