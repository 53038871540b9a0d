"""Every error and warning that EntroPy raises."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._records.run import AgentRun


class EntropyError(Exception):
    """The base of all of EntroPy's errors."""


class UsageError(EntropyError, ValueError):
    """An argument that cannot be used."""


class DatasetError(UsageError):
    """A file of cases that cannot be read."""


class LogError(UsageError):
    """A run log that cannot be read, written or resumed."""


class AdapterNotFound(UsageError):
    """No installed adapter knows the agent."""


class AdapterNotInstalled(AdapterNotFound):
    """The adapter for this framework exists, but is not installed."""


class AdapterError(EntropyError):
    """An agent failed, or cannot be run. ``trace`` holds what it did first, if it ran."""

    def __init__(self, message: str, trace: AgentRun | None = None) -> None:
        super().__init__(message)
        self.trace = trace


class EntropyWarning(UserWarning):
    """Something that may make the figures mean less than they seem to."""
