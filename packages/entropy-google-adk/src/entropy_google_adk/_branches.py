"""Turn ADK's branch paths, such as ``fan.left`` or ``search@1``, into forks and lanes."""

from collections import Counter
from typing import Any

_Path = tuple[str, ...]


class Branches:
    """ADK names each lane, but not the fork. Lanes are of one fork unless their parent did something between them."""

    def __init__(self) -> None:
        self._outer: dict[str, tuple[str, ...]] = {}
        self._progress: Counter[_Path] = Counter()
        self._forks: dict[_Path, str] = {}

    def open(self, invocation: Any, outer: tuple[str, ...]) -> None:
        """Say where a run begins. That of an ``AgentTool`` is inside its tool call."""
        self._outer[invocation.invocation_id] = outer

    def advance(self, invocation_id: str, branch: str | None) -> None:
        """Say that something happened on a branch itself, so that lanes which start from it now are a new fork."""
        self._progress[_path(invocation_id, branch)] += 1

    def fork_again(self, invocation: Any, parallel_agent: str) -> None:
        """A ``ParallelAgent`` in a loop uses the same paths in every round."""
        self.advance(invocation.invocation_id, invocation.branch)
        self._forks.pop((*_path(invocation.invocation_id, invocation.branch), parallel_agent), None)

    def of(self, invocation_id: str, branch: str | None) -> tuple[str, ...]:
        found, path = self._outer.get(invocation_id, ()), _path(invocation_id, branch)
        for depth in range(1, len(path)):
            fork = self._forks.setdefault(path[: depth + 1], f"fork {self._progress[path[:depth]]}")
            found += (fork, path[depth])
        return found


def _path(invocation_id: str, branch: str | None) -> _Path:
    return (invocation_id, *branch.split(".")) if branch else (invocation_id,)
