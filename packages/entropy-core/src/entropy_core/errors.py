"""Every error and warning that EntroPy raises."""

from typing import Any


class EntropyError(Exception):
    """The base of all of EntroPy's errors. Its message gives the cause and the fix.

    ``DatasetError``, ``LogError`` and ``AdapterNotFound`` are kinds of ``UsageError``, and ``AdapterNotInstalled`` is a
    kind of ``AdapterNotFound``. ``UnsupportedFramework`` is a kind of ``AdapterError``.
    """


class UsageError(EntropyError, ValueError):
    """An argument that cannot be used. It is also a ``ValueError``."""


class DatasetError(UsageError):
    """A file of cases that cannot be read."""


class LogError(UsageError):
    """A run log that cannot be read, written or resumed."""


class AdapterNotFound(UsageError):
    """No installed adapter knows the agent."""


class AdapterNotInstalled(AdapterNotFound):
    """The adapter for this framework exists, but is not installed. The message has the command that installs it."""


class AdapterError(EntropyError):
    """An agent failed, or cannot be run. A bound agent's ``invoke`` and a run's ``raise_for_error`` raise it.

    Args:
        message: What went wrong.
        trace: The ``AgentRun`` of what the agent did first, if it ran. It is kept as the attribute ``trace``.
    """

    def __init__(self, message: str, trace: Any = None) -> None:
        super().__init__(message)
        self.trace = trace


class UnsupportedFramework(AdapterError):
    """The installed version of a framework is one that its adapter cannot drive.

    It ends the whole run wherever it is raised, and never counts as an error of the agent's.

    Args:
        message: Which version was found, and which is needed.
        trace: As in an ``AdapterError``.
    """


class EntropyWarning(UserWarning):
    """Something that may make the figures mean less than they seem to."""
