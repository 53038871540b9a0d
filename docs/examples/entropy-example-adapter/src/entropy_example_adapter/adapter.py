"""Input in, answer out, on a private copy of the agent."""

import copy
from collections.abc import Mapping
from typing import Any

from entropy import BaseAdapter, Trace, run_in_thread

from .recorder import recording


class TinyAgentAdapter(BaseAdapter):
    """A ``tinyagent.Agent``, bound."""

    isolated = True
    conversational = True

    def __init__(self, agent: Any, *, name: str | None = None) -> None:
        super().__init__(name or "tinyagent")
        self._agent = agent

    def fingerprint(self) -> Mapping[str, Any]:
        agent = self._agent
        return {"model": agent.model, "prompt": agent.messages, "tools": agent.tools, "max_steps": agent.max_steps}

    async def _invoke(self, input_text: Any, /, **kwargs: Any) -> Trace:
        builder = self._create_builder(model=self._agent.model)
        # The conversation lasts for one trial, so a later turn finds the messages of the earlier ones here.
        state = builder.conversation.state
        if "messages" not in state:
            state["messages"] = copy.deepcopy(self._agent.messages)
        agent = copy.copy(self._agent)
        agent.messages = state["messages"]
        builder.output = await run_in_thread(recording(agent, builder).ask, input_text)
        return builder.build()
