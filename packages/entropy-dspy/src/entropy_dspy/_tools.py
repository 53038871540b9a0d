"""Record the tools that a program runs, and those that its model asks for."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from inspect import iscoroutinefunction
from types import TracebackType
from typing import Any

import dspy

from entropy_core.sdk import wrong_arguments

from ._turns import current_turn, patch


def _call(tool: Any, /, **arguments: Any) -> Any:
    with _WithoutOurFrames(), _recorded(tool, arguments) as (own, finish):
        finish(result := _dspy_call(own, **arguments))
    return result


async def _acall(tool: Any, /, **arguments: Any) -> Any:
    with _WithoutOurFrames(), _recorded(tool, arguments) as (own, finish):
        finish(result := await _dspy_acall(own, **arguments))
    return result


@contextmanager
def _recorded(tool: Any, arguments: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """Gives the tool to call, which goes through the interceptors, and a function to tell its result."""
    in_react, started = isinstance(_caller(1), dspy.ReAct), []
    if (turn := current_turn()) is None or (in_react and tool.name == "submit"):
        yield tool, lambda result: None
        return

    def run(**parsed: Any) -> Any:
        if wrong_arguments(tool.func, **parsed):
            return tool.func(**parsed)
        started.append(True)
        intercept = turn.builder.acall_tool if iscoroutinefunction(tool.func) else turn.builder.call_tool
        return intercept(tool.name, arguments, partial(tool.func, **parsed))

    asked = next((call for what, call in turn.asked if what == (tool.name, arguments) and not call.done), None)
    with asked or turn.builder.running_tool(tool.name, arguments, in_order=not in_react) as call:
        try:
            yield tool.model_copy(update={"func": run}), call.finish
        except Exception as error:
            call.fail(error if started else f"not run: {error}")
            raise


class _WithoutOurFrames(AbstractContextManager["_WithoutOurFrames"]):
    """ReAct shows the model a failed tool's traceback, which must read as it does in production."""

    def __exit__(self, kind: object, error: BaseException | None, entry: TracebackType | None) -> None:
        kept = []
        while entry is not None:
            if not entry.tb_frame.f_globals.get("__name__", "").startswith(("entropy_core.", __name__)):
                kept.append(entry)
            entry = entry.tb_next
        for one in reversed(kept):
            entry = TracebackType(entry, one.tb_frame, one.tb_lasti, one.tb_lineno)
        if error is not None:
            error.__traceback__ = entry


def _postprocess(predictor: Any, *args: Any) -> Any:
    """Record the tool calls of a reply that no ``dspy.Tool`` is sure to run."""
    prediction, turn, caller = _dspy_postprocess(predictor, *args), current_turn(), _caller(2)
    for call in (c for field in prediction.values() if isinstance(field, dspy.ToolCalls) for c in field.tool_calls):
        if turn and not isinstance(caller, dspy.ReAct):
            turn.asked.append(((call.name, call.args), turn.builder.start_tool_call(call.name, call.args, id=call.id)))
        elif turn and call.name not in caller.tools:
            turn.builder.start_tool_call(call.name, call.args, id=call.id).fail("not run: unknown tool")
    return prediction


def _caller(depth: int) -> Any:
    """The module that is running, or with a depth of 2 the one that called it."""
    modules = dspy.settings.caller_modules or []
    return modules[-depth] if len(modules) >= depth else None


_dspy_call = patch(dspy.Tool, "__call__", _call)
_dspy_acall = patch(dspy.Tool, "acall", _acall)
_dspy_postprocess = patch(dspy.Predict, "_forward_postprocess", _postprocess)
