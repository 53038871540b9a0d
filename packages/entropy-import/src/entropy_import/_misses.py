"""Name what a failing trial of tau-bench or tau2-bench missed, which its reward does not say."""

from collections import defaultdict
from typing import Any

from entropy import Results
from entropy.sdk import brief

from ._scores import Record

Misses = dict[str, str]
"""Each check that a trial missed, with a clause for its reason. The first is its criterion."""

_ENDS = "that the conversation ends"


def tau_misses(info: dict[str, Any]) -> Misses:
    if info.get("reward_info", {}) is None:
        return {_ENDS: "it was cut off before the conversation ended"}
    outputs = ((info.get("reward_info") or {}).get("info") or {}).get("outputs") or {}
    return _unsaid([text for text, said in outputs.items() if not said])


def tau2_misses(reward: dict[str, Any], ending: str | None) -> Misses:
    if ending not in (None, "agent_stop", "user_stop"):
        return {_ENDS: f"it ended with {ending}"}
    parts = [name for name, value in (reward.get("reward_breakdown") or {}).items() if value != 1]

    def unmet(part: str, key: str) -> list[Any]:
        return [check for check in reward.get(key) or () if part in parts and not check["met"]]

    checks = [check["env_assertion"]["func_name"] for check in unmet("ENV_ASSERTION", "env_assertions")]
    checks += [brief(check["nl_assertion"]) for check in unmet("NL_ASSERTION", "nl_assertions")]
    misses = {check: f"it fails {check}" for check in checks}
    misses |= _unsaid([check["info"] for check in unmet("COMMUNICATE", "communicate_checks")])
    return misses or ({"": f"it missed {', '.join(parts)}"} if parts else {})


def _unsaid(texts: list[str]) -> Misses:
    listed = ", ".join(map(brief, texts))
    return {f"contains({listed})": f"it never says {listed}"} if texts else {}


def name_misses(records: list[Record], misses: list[Misses]) -> None:
    """Add to each failure's reason the calls that decided it, and the checks that it missed."""
    clauses = defaultdict(list)
    numbered = [record | {"trial": number} for number, record in enumerate(records)]
    for mode in Results.from_records(numbered).failure_modes() if records else ():
        for trial in mode.trials if mode.tool else ():
            clauses[trial.index].append(f"it {mode}")
    for number, (record, missed) in enumerate(zip(records, misses, strict=True)):
        if record["status"] == "failed":
            said = "; ".join([*clauses[number], *missed.values()])
            record["reason"] += f": {said}" if said else ""
            record["criterion"] = next(iter(missed), "")
