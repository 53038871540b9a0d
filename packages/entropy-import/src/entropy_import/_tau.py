"""The result files of tau-bench and tau2-bench."""

from collections.abc import Iterator
from typing import Any

from entropy.sdk import ImportedRun, as_text

from ._errors import error_fields
from ._scores import Grading, Record, Score


def is_tau(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else document
    return isinstance(first, dict) and {"task_id", "reward", "traj"} <= first.keys()


def is_tau2(document: dict[str, Any]) -> bool:
    return {"simulations", "info"} <= document.keys()


def read_tau(documents: list[Any], grading: Grading) -> ImportedRun:
    runs = [run for document in documents for run in (document if isinstance(document, list) else [document])]
    records, scores = [], []
    for run in runs:
        error = (run.get("info") or {}).get("error")
        record = {"case_id": run["task_id"], "trial": run.get("trial"), "messages": run["traj"]}
        records.append(record | (error_fields(as_text(error)) if error else {}))
        scores.append({} if error else {"reward": Score(run["reward"])})
    grading.grade(records, list(scores))
    return ImportedRun(records)


def read_tau2(document: dict[str, Any], grading: Grading) -> ImportedRun:
    info, tasks = document["info"], {task["id"]: task for task in document.get("tasks") or ()}
    model = (info.get("agent_info") or {}).get("llm") or ""
    records, scores = [], []
    for run in document["simulations"]:
        messages = list(_agents_view(run.get("messages") or [], model))
        record: Record = {"case_id": run["task_id"], "trial": run.get("trial"), "messages": messages}
        record |= {"cost": run.get("agent_cost"), "latency_ms": run.get("duration") and run["duration"] * 1000}
        if not any(message["role"] == "user" for message in messages):  # the agent worked alone, from a ticket
            record["input"] = tasks.get(run["task_id"], {}).get("ticket")
        ending, reward = run.get("termination_reason"), run.get("reward_info")
        if ending == "infrastructure_error":
            record |= {"error_kind": "provider", "error_type": "InfrastructureError"}
        records.append(record)
        scored = reward and ending != "infrastructure_error"
        scores.append({"reward": Score(reward["reward"], _why(reward, ending))} if scored else {})
    grading.grade(records, list(scores))
    return ImportedRun(records, agent_name=model, case_ids=list(tasks), trials=info.get("num_trials"))


def _why(reward: dict[str, Any], ending: str | None) -> str:
    if ending not in (None, "agent_stop", "user_stop"):
        return f"it ended with {ending}"
    missed = [name for name, value in (reward.get("reward_breakdown") or {}).items() if value != 1]
    return f"it missed {', '.join(missed)}" if missed else ""


def _agents_view(messages: list[Any], model: str) -> Iterator[Record]:
    """The conversation with the customer's own tool calls turned into messages, since the agent did not make them."""
    for position, message in enumerate(m for outer in messages for m in outer.get("tool_messages") or [outer]):
        role, text = message["role"], message.get("content")
        if role == "user" and message.get("tool_calls"):
            if text:
                yield {"role": "user", "content": text}
            for call in message["tool_calls"]:
                used = f"{call['name']}({as_text(call.get('arguments'))})"
                yield {"role": "customer", "recipient": "customer's tools", "content": used}
        elif role == "tool" and message.get("requestor") == "user":
            yield {"role": "customer's tools", "recipient": "customer", "content": text}
        elif role == "assistant" and position == 0 and not (message.get("usage") or message.get("tool_calls")):
            yield {"role": "agent", "recipient": "user", "content": text}  # a fixed greeting, from no model
        else:
            yield {"model": model, **message}
