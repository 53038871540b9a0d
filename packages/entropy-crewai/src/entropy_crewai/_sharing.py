"""Crews that a flow or a tool reaches by a global name, which we cannot copy. Trials take turns with them."""

import asyncio
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from entropy_core.sdk import UsageError

_ADVICE = "Build it inside the method or tool that uses it, or keep it in an attribute of the flow."
_SHARED = (
    "Trials share a CrewAI crew, agent or task that is kept outside the object under test, with its tools' usage "
    f"counts and caches. They take turns with a crew, and waiting counts towards the timeout. {_ADVICE}"
)

_changed = threading.Condition()
_holders: dict[int, "CrewLocks"] = {}
_first_users: dict[int, "CrewLocks"] = {}


class CrewLocks:
    """One trial's locks on the crews that it is running."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._held: dict[int, list[int]] = {}

    def warn_if_shared(self, *parts: Any) -> None:
        """Warn if another trial has used one of these."""
        for part in parts:
            if id(part) not in _first_users:
                weakref.finalize(part, _first_users.pop, id(part), None)
            if _first_users.setdefault(id(part), self) is not self:
                self._warn(_SHARED)

    def acquire(self, crew: Any) -> None:
        """Wait until no other trial is running this crew or a part of it."""
        parts, task = [crew, *crew.agents, *crew.tasks], None
        with suppress(RuntimeError):
            task = asyncio.current_task()
        if task is not None:  # an akickoff that is cancelled emits no event
            task.add_done_callback(lambda _: self.release(crew))
        self.warn_if_shared(*parts)
        with _changed:
            while any(_holders.get(id(part), self) is not self for part in parts):
                if task is not None:  # a wait on the loop could hold up the trial that is waited for
                    raise UsageError(f"Another trial is running the same CrewAI crew, agent or task. {_ADVICE}")
                _changed.wait()
            self._held[id(crew)] = [id(part) for part in parts]
            _holders.update(dict.fromkeys(self._held[id(crew)], self))

    def release(self, crew: Any = None) -> None:
        """Let others have this crew, or, with none named, all that we hold."""
        with _changed:
            for held in list(self._held) if crew is None else [id(crew)]:
                for part in self._held.pop(held, ()):
                    _holders.pop(part, None)
            _changed.notify_all()
