"""A log's header, and whether a run may continue the one that wrote it."""

from __future__ import annotations

import platform
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from .._errors import LogError
from .._records.fingerprint import fingerprint
from .._records.values import brief, digest
from .._results.about import CaseInfo
from .._results.log.lines import FORMAT, VERSION, Line
from .._results.log.reader import LogContents

# module -> distribution; the versions of those that are loaded go in the header
_PACKAGES = {
    "agents": "openai-agents",
    "google.adk": "google-adk",
    "pydantic_ai": "pydantic-ai-slim",
    **{name: name for name in ("anthropic", "autogen", "autogen_agentchat", "crewai", "langchain")},
    **{name: name for name in ("langchain_core", "langgraph", "mcp", "ollama", "openai")},
}


def make_header(name: str, parts: Mapping[str, Any], cases: Sequence[CaseInfo], settings: Line) -> Line:
    from importlib_metadata import distributions

    loaded = [
        _PACKAGES.get(m, m) for m in list(sys.modules) if m in _PACKAGES or (m.startswith("entropy") and "." not in m)
    ]
    loaded.append("genai_prices")  # its data prices the calls to come
    versions = {found.name: found.version for package in sorted(loaded) for found in distributions(name=package)}
    return {
        "type": "header",
        "format": FORMAT,
        "version": VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version(), **versions},
        "settings": settings,
        "agent": {"name": name, "fingerprint": {part: fingerprint(value) for part, value in parts.items()}},
        "dataset": digest(repr(sorted((case.id, case.input_fingerprint, case.criteria_fingerprint) for case in cases))),
        "cases": [vars(case) | {"tags": list(case.tags)} for case in cases],
        "topped_up": False,
        "notes": [],
    }


def carry_on(earlier: LogContents, header: Line, allow_changed: bool) -> None:
    """Give a new header what it inherits from the run that it resumes, or refuse if their trials are unlike."""
    before, settings = earlier.results()._info, header["settings"]
    header["notes"] = list(earlier.header["notes"])
    if changed := "; ".join(_changes(earlier.header, header)):
        if not allow_changed:
            raise LogError(
                f"Cannot resume {earlier.path}: {changed}. Old and new trials would mix. "
                "Log to another path, or pass allow_changed=True (--allow-changed)."
            )
        header["notes"].append(f"Resumed after a change, so trials mix: {changed}.")
    header["topped_up"] = before.topped_up or before.stopped_early or settings["trials"] > (before.trials or 0)
    if settings["seed"] is None:
        settings["run_seed"] = before.seed


def _changes(old: Line, new: Line) -> list[str]:
    """What differs between two headers that would make their trials unlike."""
    found = []
    before, after = old["agent"]["fingerprint"], new["agent"]["fingerprint"]
    if parts := [part for part in before | after if before.get(part) != after.get(part)]:
        found.append(f"the agent changed ({', '.join(parts)})")
    if old["settings"]["seed"] != new["settings"]["seed"] != old["settings"]["run_seed"]:
        found.append(f"the seed changed from {old['settings']['seed']} to {new['settings']['seed']}")
    if old["settings"]["behavior"] != new["settings"]["behavior"]:
        found.append("the behavior= function changed")
    before, after = ({case["id"]: case for case in header["cases"]} for header in (old, new))
    both = [name for name in after if name in before]
    for what, names in {
        "cases were added": [name for name in after if name not in before],
        "cases were removed": [name for name in before if name not in after],
        "the input of cases changed": [
            n for n in both if before[n]["input_fingerprint"] != after[n]["input_fingerprint"]
        ],
        "the criteria of cases changed": [
            n for n in both if before[n]["criteria_fingerprint"] != after[n]["criteria_fingerprint"]
        ],
    }.items():
        if names:
            found.append(f"{what} ({_some(names)})")
    minors = [header["versions"]["python"].rpartition(".")[0] for header in (old, new)]
    if found and minors[0] != minors[1]:
        found.append(f"Python changed from {minors[0]} to {minors[1]}, which alone changes the fingerprint of code")
    return found


def _some(names: Iterable[str]) -> str:
    shown = list(map(brief, names))
    return ", ".join(shown[:3]) + f" and {len(shown) - 3} more" * (len(shown) > 3)
