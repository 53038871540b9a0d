"""The side of a bound agent that the engine sees. Adapters' authors need none of it."""

from collections.abc import Awaitable, Callable
from typing import Any

from ..runtime.loops import HomeLoop
from ..tracing.conversation import Conversation, close
from .base import BaseAdapter


class Driver:
    def __init__(self, agent: BaseAdapter) -> None:
        self.agent, self.take_turn = agent, agent._execute
        self.blocking, self.notes = agent._blocking, agent._notes
        self.interceptors, self.reviews = agent._interceptors, agent._reviews

    @property
    def home(self) -> HomeLoop:
        return self.agent._home

    def close(self, conversation: Conversation) -> Awaitable[None]:
        return close(conversation, self.agent._warn, self.agent.name)

    def keep_notes_in(self, notes: dict[str, None]) -> None:
        notes.update(self.notes)
        self.notes = self.agent._notes = notes

    def pickle_as(self, rebuild: Callable[..., BaseAdapter], *arguments: Any) -> None:
        """Have another process get the agent by this call, in place of receiving it."""
        self.agent._rebuild = rebuild, arguments
