"""Decide whether a run meets a case's criteria."""

from __future__ import annotations

import inspect
import json
import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal
from unicodedata import normalize

from .._records.error import describe
from .._records.events import ToolCall, action_groups
from .._records.run import AgentRun
from .._records.values import as_text, brief, plain, printable
from .._runtime.loops import stops_us
from .._runtime.threads import call_any
from .case import Case, Check, ExpectedTool, Turn, as_checks

Grade = tuple[Literal["passed", "failed", "check_error"], str]
PASSED: Grade = ("passed", "")


class Matcher(ABC):
    """A check of ours: it is quick, explains a failure, and its ``repr`` is all that defines it."""

    @abstractmethod
    def mismatch(self, output: Any) -> str | None:
        """Why the output does not match, or ``None`` if it does."""

    def __call__(self, output: Any) -> bool:
        return self.mismatch(output) is None

    def fingerprint(self) -> str:
        return repr(self)


def equals(output: Any, expected: Any) -> bool:
    """Equality. If either side is text, both are compared as text, without their outer whitespace."""
    if isinstance(output, str) and isinstance(expected, str):
        return normalize("NFC", output.strip()) == normalize("NFC", expected.strip())  # é has two spellings
    if output is None or expected is None:
        return output is expected
    if isinstance(output, str) or isinstance(expected, str):
        text, other = (output.strip(), expected) if isinstance(output, str) else (expected.strip(), output)
        data = plain(other)
        if isinstance(data, list | dict):
            with suppress(ValueError, RecursionError):
                return bool(json.loads(text) == data)
        return text in (str(other).strip(), as_text(other).strip())
    # A file cannot hold a model, a tuple or an array, so these also equal the plain data that they hold.
    output, expected = (side.tolist() if hasattr(side, "tolist") else side for side in (output, expected))
    return bool(output == expected) or (type(expected) in (dict, list) and plain(output) == plain(expected))


async def grade(criteria: Case | Turn, run: AgentRun, on_loop: bool = False) -> Grade:
    """The first criterion that does not hold. Sync checks run in a thread, unless ``on_loop``."""
    label = "expected"
    try:
        if criteria.expected is not None and not equals(run.output, criteria.expected):
            return "failed", f"expected {brief(criteria.expected)}, got {brief(run.output)}"
        if criteria.expected_tools and (reason := _missing_tool(criteria.expected_tools, run)):
            return "failed", reason
        if criteria.check is not None or criteria.check_run is not None:
            for label, checks, subject in (
                ("check", criteria.check, run.output),
                ("check_run", criteria.check_run, run),
            ):
                for check in as_checks(checks):
                    if (outcome := await _apply(label, check, subject, on_loop)) is not PASSED:
                        return outcome
    except AssertionError as error:
        return "failed", str(error) or f"an assertion in {label} failed"
    except BaseException as error:
        if stops_us(error):
            raise
        return "check_error", f"{label} raised {describe(error)}"
    return PASSED


async def _apply(label: str, check: Check, subject: Any, on_loop: bool) -> Grade:
    if isinstance(check, Matcher):
        reason = check.mismatch(subject.output if label == "check_run" else subject)
        return PASSED if reason is None else ("failed", reason)
    result = check(subject) if on_loop else await call_any(check, subject)
    if inspect.isawaitable(result):
        result = await result
    name = getattr(check, "__name__", "<lambda>")
    who = label if name == "<lambda>" else f"{label} {name}"
    score = result.item() if getattr(result, "size", None) == 1 and hasattr(result, "item") else result
    if isinstance(score, numbers.Number) and not isinstance(score, int):
        number = float(score)  # type: ignore[arg-type]
        if math.isnan(number) or not number.is_integer():
            return "check_error", f"{who} returned {score}, which is neither a pass nor a failure; return a bool"
    if result:
        return PASSED
    return "failed", f"{who} returned {printable(repr(result), 80)}" + (f" for {brief(subject)}" * (label == "check"))


def _missing_tool(expected: Sequence[ExpectedTool], run: AgentRun) -> str | None:
    wanted = [(item, {}) if isinstance(item, str) else item for item in expected]
    found = 0
    for group in action_groups(run.events):
        calls = [event for event in group if isinstance(event, ToolCall)]
        assigned: dict[int, int] = {}
        while found < len(wanted) and _assign(found, wanted, calls, assigned, set()):
            found += 1
    if found == len(wanted):
        return None
    name, arguments = wanted[found]
    called = [c.name + (f" {brief(c.arguments, 80)}" if arguments and c.name == name else "") for c in run.tool_calls]
    return (
        f"expected a call of {name}{f' with {brief(arguments)}' if arguments else ''}"
        f"{f' after {wanted[found - 1][0]}' if found else ''}; called: {printable(', '.join(called), 300) or 'nothing'}"
    )


def _assign(
    position: int,
    wanted: Sequence[tuple[str, Mapping[str, Any]]],
    calls: Sequence[ToolCall],
    assigned: dict[int, int],
    tried: set[int],
) -> bool:
    """Give an expectation a call of its own among one step's calls, moving earlier ones to others if that helps."""
    name, arguments = wanted[position]
    for number, call in enumerate(calls):
        if number in tried or call.name != name:
            continue
        if all(key in call.arguments and equals(call.arguments[key], value) for key, value in arguments.items()):
            tried.add(number)
            if number not in assigned or _assign(assigned[number], wanted, calls, assigned, tried):
                assigned[number] = position
                return True
    return False


def in_turn(number: int, outcome: Grade) -> Grade:
    return outcome[0], f"turn {number + 1}: {outcome[1]}"
