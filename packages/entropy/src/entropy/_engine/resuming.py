"""A log's header, and whether a run may continue the one that wrote it."""

from __future__ import annotations

import platform
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._advice import setting
from .._analysis.gate import resumed_gate
from .._errors import LogError
from .._identity.fingerprint import fingerprint
from .._log.headers import changes
from .._log.reader import LogContents
from .._log.schema import Line, header_line
from .._results.about import OLD_GRADES, CaseInfo, RunInfo

# module -> distribution; the versions of those that are loaded go in the header
_PACKAGES = {
    "agents": "openai-agents",
    "google.adk": "google-adk",
    "llama_index.core": "llama-index-core",
    "pydantic_ai": "pydantic-ai-slim",
    "strands": "strands-agents",
    **{name: name for name in ("anthropic", "autogen", "autogen_agentchat", "crewai", "langchain")},
    **{name: name for name in ("langchain_core", "langgraph", "mcp", "ollama", "openai", "smolagents")},
}


def git_commit() -> str | None:
    """The commit that is checked out in the current folder, if that is in a git repository."""
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=5, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode().strip()


def _versions() -> Line:
    from importlib_metadata import distributions

    loaded = [
        _PACKAGES.get(m, m) for m in list(sys.modules) if m in _PACKAGES or (m.startswith("entropy") and "." not in m)
    ]
    loaded.append("genai_prices")  # its data prices the calls to come
    versions = {found.name: found.version for package in sorted(loaded) for found in distributions(name=package)}
    return {"python": platform.python_version(), **versions}


def make_header(
    info: RunInfo,
    cases: Sequence[CaseInfo],
    settings: Line,
    parts: Mapping[str, Any],
    earlier: LogContents,
    allow_changed: bool,
) -> tuple[Line, RunInfo]:
    """A run's header, and its ``info`` with what it inherits from the ``earlier`` contents of its log.

    Raises:
        LogError: If its trials would be unlike those that the log holds.
    """
    digests, versions = {part: fingerprint(value) for part, value in parts.items()}, _versions()
    header = header_line(info, cases, settings, digests, versions)
    if not earlier.header:
        return header, info
    before = earlier.parts()[2]
    notes = [*earlier.header["notes"], *_notes_on_resuming(earlier, header, allow_changed)]
    info = replace(
        info,
        seed=before.seed if settings["seed"] is None else info.seed,
        until=resumed_gate(info.until, before.until),
        topped_up=before.topped_up or before.stopped_early or (info.trials or 0) > (before.trials or 0),
        notes=tuple(dict.fromkeys(notes)),
        label=before.label if info.label is None else info.label,
        variant=before.variant if info.variant is None else info.variant,
        version=before.version,
    )
    return header_line(info, cases, settings, digests, versions, continues=earlier.header), info


def _notes_on_resuming(earlier: LogContents, header: Line, allow_changed: bool) -> list[str]:
    notes = []
    if changed := "; ".join(changes(earlier.header, header)):
        if not allow_changed:
            raise LogError(
                f"Cannot resume {earlier.path}: {changed}. Old and new trials would mix. "
                "Log to another path, or pass " + setting("allow_changed", True) + "."
            )
        notes.append(f"Resumed after a change, so trials mix: {changed}.")
    old, new = earlier.header["settings"]["timeout"], header["settings"]["timeout"]
    if old != new and earlier.trials:
        notes.append(
            f"Resumed with the timeout changed from {_limit(old)} to {_limit(new)}, so old and new trials were held to "
            "different limits."
        )
    if any(trial._version == 1 and trial._error_kind is None for trial in earlier.trials.values()):
        notes.append(OLD_GRADES)
    return notes


def _limit(timeout: float | None) -> str:
    return "none" if timeout is None else f"{timeout:g} s"
