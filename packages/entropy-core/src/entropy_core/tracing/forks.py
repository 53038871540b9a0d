"""Lanes for the runs that an agent's own code starts, where no framework says which are parallel."""

import threading
from dataclasses import dataclass

from .builder import TraceBuilder

Branch = tuple[str, ...]


@dataclass
class _Fork:
    name: str
    started: int = 0
    running: int = 0
    finished: int = 0


class Forks:
    """Gives nested runs their ``branch``, for one turn.

    Runs that start in one place and overlap in time, as under ``asyncio.gather``, are the lanes of one fork. Runs that
    follow each other are forks of one lane each, and so keep their order.

    Args:
        builder: The turn's builder.
    """

    def __init__(self, builder: TraceBuilder) -> None:
        self._builder = builder
        self._latest: dict[Branch, _Fork] = {}
        self._named: dict[str, _Fork] = {}
        self._lock = threading.Lock()

    def begin(self, within: Branch) -> Branch:
        """The branch of a run that starts now, from code whose own branch is ``within``."""
        with self._lock:
            fork = self._latest.get(within)
            if fork is None or not fork.running:
                name = f"runs {len(self._named)}"
                fork = self._latest[within] = self._named[name] = _Fork(name)
            fork.started += 1
            fork.running += 1
            return (*within, fork.name, str(fork.started))

    def end(self, branch: Branch, *, cancelled: bool = False) -> None:
        """Say that a nested run has ended.

        Args:
            branch: What ``begin`` gave for it.
            cancelled: Whether it was cancelled before it finished.
        """
        with self._lock:
            fork = self._named[branch[-2]]
            fork.running -= 1
            fork.finished += not cancelled

    def note_races(self) -> None:
        """Call when the agent has answered. If it took one lane's result and left another, the results get a note."""
        with self._lock:
            if any(0 < fork.finished < fork.started for fork in self._named.values()):
                self._builder.metadata["answer_race"] = True
