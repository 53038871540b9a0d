"""The entry point. It imports no framework."""

from typing import Any

from entropy import Adapter, BaseAdapter, has_base, hookimpl

from .adapter import TinyAgentAdapter


class TinyAgentPlugin(Adapter):
    name = "tinyagent"

    def match(self, agent: Any) -> bool:
        return has_base(agent, "tinyagent", "Agent")

    def wrap(self, agent: Any) -> BaseAdapter:
        return TinyAgentAdapter(agent)


@hookimpl
def entropy_adapters() -> list[Adapter]:
    return [TinyAgentPlugin()]
