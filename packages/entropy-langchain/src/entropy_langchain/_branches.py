"""Work out which of LangChain's runs are parallel, from the tree of runs that its callbacks describe."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any
from uuid import UUID

from entropy_core.sdk import Forks, TraceBuilder

Branch = tuple[str, ...]
_HOOKS = (".before_agent", ".before_model", ".after_model", ".after_agent")


def _is_create_agent_node(metadata: Mapping[str, Any]) -> bool:
    """Whether ``create_agent`` made this node. Those run one at a time, apart from one reply's tool calls."""
    node = metadata.get("langgraph_node", "")
    return metadata.get("ls_integration") == "langchain_create_agent" and (
        node in ("model", "tools") or node.endswith(_HOOKS)
    )


class Branches:
    """Keeps the ``branch`` of what happens inside each run of one turn."""

    def __init__(self, builder: TraceBuilder) -> None:
        self.forks = Forks(builder)
        self._builder, self.root = builder, builder.branch
        self._inside: dict[UUID | None, Branch] = {}
        self._numbers: dict[UUID | None, int] = {}
        self._count = count()
        self._nested: set[UUID] = set()
        self._nodes: set[UUID] = set()

    def inside(self, run_id: UUID | None) -> Branch:
        return self._inside.get(run_id, self.root)

    def start_chain(self, run_id: UUID, parent: UUID | None, tags: Sequence[str], metadata: Mapping[str, Any]) -> None:
        """Give a run its branch. Its tag says what started it: a sequence, a mapping of runnables, or a graph."""
        place = next((tag for tag in tags if tag.startswith(("graph:step:", "seq:step:", "map:key:"))), "")
        branch = self.inside(parent)
        if place.startswith("map"):
            branch += (f"map {self._number(parent)}", place.removeprefix("map:key:"))
        elif place.startswith("graph"):
            if not _is_create_agent_node(metadata):
                self._nodes.add(run_id)
                fork = f"graph {self._number(parent)} step {place.removeprefix('graph:step:')}"
                branch += (fork, f"{metadata.get('langgraph_node')} {self._number(run_id)}")
        # LangGraph runs a node or a task as a sequence, and whatever its code starts gets that sequence's tag.
        elif self._inside and (not place or parent in self._nodes or parent in self._nested):
            branch = self.start_nested(run_id, parent)
        self._enter(run_id, branch)

    def start_nested(self, run_id: UUID, parent: UUID | None) -> Branch:
        """Give a lane to a run that the agent's own code started, perhaps in parallel with others."""
        self._nested.add(run_id)
        return self._enter(run_id, self.forks.begin(self.inside(parent)))

    def start_asked(self, run_id: UUID, parent: UUID | None, step: int, call_id: str | None) -> Branch:
        """Give a lane to the work inside a tool that a reply asked for. Returns the branch of the call itself."""
        branch = self.inside(parent)
        self._enter(run_id, (*branch, f"reply {step}", call_id or str(self._number(run_id))))
        return branch

    def end(self, run_id: UUID, error: BaseException | None = None) -> None:
        if run_id in self._nested:
            self._nested.discard(run_id)
            self.forks.end(self._inside[run_id], cancelled=not isinstance(error, Exception | None))

    def _enter(self, run_id: UUID, branch: Branch) -> Branch:
        """Callbacks run in the run's own task, so calls that bypass LangChain get this branch too."""
        self._inside[run_id] = self._builder.branch = branch
        return branch

    def _number(self, run_id: UUID | None) -> int:
        return self._numbers.setdefault(run_id, next(self._count))
