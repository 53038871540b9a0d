"""What one attempt shows of the calls that were made for it, and of those that could not be seen."""

from __future__ import annotations

from collections.abc import Callable

from .._adapters.base import BaseAdapter
from .._adapters.tracing import marked_tools
from .._calls.trial_calls import TrialCalls
from .._dataset.case import Case
from .._grading.tools import bare_name
from .._records.events import LLMCall
from .._records.run import AgentRun
from .._results.trial import UNKNOWN_USAGE, Forbids, ToolsSeen, Usage, usage_of


def spending(run: AgentRun, calls: TrialCalls, price: Callable[[LLMCall], float | None]) -> tuple[Usage, Usage]:
    """What the agent spent, and what its judges, its user and its setup did."""
    own = usage_of([*run.llm_calls, *(call for caller, call in calls.extra if caller == "agent")], price)
    others = [call.event() for call in calls.seen if call.caller != "agent" and not call.repeated]
    others += [call for caller, call in calls.extra if caller != "agent"]
    return own.plus(UNKNOWN_USAGE) if calls.lacks_models else own, usage_of(others, price)


def _reports_tools(agent: BaseAdapter) -> bool:
    return agent.runs_tools and not agent._traces_tools


def forbids(names: set[str], calls: TrialCalls, agent: BaseAdapter, marked_before: frozenset[str]) -> Forbids:
    """``marked_before`` are the tools that had ``@traced_tool`` when the run began, perhaps in another process."""
    marked = marked_before | calls.marked | marked_tools() if agent._traces_tools else ()
    return "watched" if _reports_tools(agent) or names <= set(map(bare_name, marked)) else "unknown"


def tools_seen(run: AgentRun, calls: TrialCalls, agent: BaseAdapter) -> ToolsSeen | None:
    if agent.hides_tools or calls.lacks_tools:
        return "hidden"
    if _reports_tools(agent):
        return "reported"
    if not (run.events or calls.lacks_models):
        return None
    if any(call.origin != "wire" and call.name not in calls.marked for call in run.tool_calls):
        return "reported"
    if calls.lacks_models or any(call.host is None for call in run.llm_calls):
        return "partly"
    return "offered" if any(call.prompt.tools for call in calls.agents()) else "none"


def needs_its_trace(case: Case) -> bool:
    return any(part.expected_tools or part.check_run for part in (case, *case.turns))
