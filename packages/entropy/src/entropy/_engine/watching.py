"""What one attempt shows of the calls that were made for it, and of those that could not be seen."""

from __future__ import annotations

from collections.abc import Callable

from .._adapters.base import BaseAdapter
from .._adapters.tracing import marked_tools
from .._calls.trial_calls import TrialCalls
from .._dataset.case import Case
from .._grading.grade import Grade
from .._grading.tools import bare_name
from .._records.events import LLMCall
from .._records.run import AgentRun
from .._results.trial import UNKNOWN_USAGE, Forbids, ToolsSeen, Usage, usage_of
from .wire_notes import has_unread_call


def spending(run: AgentRun, calls: TrialCalls, price: Callable[[LLMCall], float | None]) -> tuple[Usage, Usage]:
    """What the agent spent, and what its judges, its user and its setup did."""
    extra = [*calls.extra, *((call.caller, other) for call in calls.seen for other in call.other_models())]
    own = usage_of([*run.llm_calls, *(call for caller, call in extra if caller == "agent")], price)
    others = [call.event() for call in calls.seen if call.caller != "agent" and not call.repeated]
    others += [call for caller, call in extra if caller != "agent"]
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
    if _reports_tools(agent) or any(c.origin != "wire" and c.name not in calls.marked for c in run.tool_calls):
        return "hidden" if _hosted_unread(calls) else "reported"  # nobody reports what the provider ran
    if not (run.events or calls.lacks_models):
        return None
    off_the_wire = any(call.host is None and call.origin != "wire" for call in run.llm_calls)
    if calls.lacks_models or off_the_wire or _hosted_unread(calls) or _asked_unread(calls):
        return "partly"
    return "offered" if any(call.prompt.tools for call in calls.agents()) else "none"


def _hosted_unread(calls: TrialCalls) -> bool:
    """Whether the provider may have run a tool in a reply that could not be read."""
    return any(api.tools == "hosted" for api in calls.unread) or any(call.unread for call in calls.agents())


def _asked_unread(calls: TrialCalls) -> bool:
    return any(api.tools == "asked" for api in calls.unread)


def rests_on_unread(case: Case, grade: Grade, run: AgentRun, calls: TrialCalls, agent: BaseAdapter) -> bool:
    """Whether a grade could be another if the trace had the tools of the replies that could not be read."""
    hosted = _hosted_unread(calls)
    unreported = _asked_unread(calls) and has_unread_call(run)
    if not (hosted or unreported) or tools_seen(run, calls, agent) == "reported":
        return False
    parts = (case, *case.turns)
    marked = set(map(bare_name, calls.marked | marked_tools())) if agent._traces_tools else set()
    if grade.status == "passed" and hosted and not case._forbidden_names <= marked:
        return True
    if "expected a call of" in grade.criterion:
        expected = (tool if isinstance(tool, str) else tool[0] for part in parts for tool in part.expected_tools or ())
        return not marked.issuperset(map(bare_name, expected))
    if "expected no call of" in grade.criterion:
        return False
    return any(part.check_run for part in parts) and (hosted or not calls.marked)


def needs_its_trace(case: Case) -> bool:
    return any(part.expected_tools or part.check_run for part in (case, *case.turns))
