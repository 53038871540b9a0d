"""Tell a tool call that the framework refused from one whose tool ran and raised.

Both are recorded as a call with an error, and a stored run has only that error's text to tell them apart.
"""

import re

from ..records.events import ToolCall

_REFUSAL = re.compile(
    "|".join(
        [
            r"\d+ validation errors? for ",  # pydantic's message, which most frameworks and MCP servers pass on
            r'^\[\{"type": "\w+", "loc": ',  # pydantic's errors as JSON
            r"[Ii]nput validation error",
            r"^Error invoking tool '",
            r"Invalid JSON input for tool ",
            r"Invalid arguments for function ",
            r"mandatory input parameters are not present",
            r"^not run\b",  # our adapters, for a call that never started
            r"There is no tool |is not a valid tool|Unknown tool|not found in any workbench",
            r"(?:[Tt]ool|Function) (?:'?[\w.-]+'? )?(?:is )?not (?:found|available)",
        ]
    )
)
_WRONG_ARGUMENTS = r"\(\) (?:missing \d+ required|got an unexpected keyword|got multiple values)"
_BROKEN_JSON = re.compile(r"JSON|line \d+ column \d+")


def never_ran(call: ToolCall) -> bool:
    """Whether the call ended before its tool began: the arguments were refused, or there is no such tool."""
    if call.error is None:
        return False
    unparsed = not call.arguments.keys() - {"input"} and _BROKEN_JSON.search(call.error)
    wrong = re.search(re.escape(call.name) + _WRONG_ARGUMENTS, call.error)
    return bool(unparsed or wrong or _REFUSAL.search(call.error))
