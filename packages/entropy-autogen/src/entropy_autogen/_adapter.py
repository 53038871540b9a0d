"""Input in, answer out, for either AutoGen."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from entropy import BaseAdapter, Trace, UsageError, as_text, has_base, require_whole

if TYPE_CHECKING:
    from ._agentchat.chat import Chat as AgentChatChat
    from ._classic.chat import Chat as ClassicChat


def is_classic(agent: object) -> bool:
    return has_base(agent, "autogen", "ConversableAgent", "GroupChat", "Pattern")


def is_agentchat(agent: object) -> bool:
    return has_base(agent, "autogen_agentchat", "ChatAgent", "Team")


class AutoGenAdapter(BaseAdapter):
    """Runs a private copy of an AutoGen agent, group chat or team in each trial.

    Args:
        agent: A classic ``ConversableAgent``, ``GroupChat``, ``GroupChatManager`` or ``Pattern``, or an AgentChat
            agent or team.
        sender: In classic AutoGen, the agent that opens the chat with the input, as in ``sender.initiate_chat``.
        answer_from: The name of the agent whose last message is the answer. By default, whoever spoke last.
        max_steps: The most model calls, and the most messages from one agent, in a turn. More is an error.
    """

    isolated = True
    conversational = True

    def __init__(
        self,
        agent: Any,
        *,
        sender: Any = None,
        answer_from: str | None = None,
        max_steps: int = 50,
        name: str | None = None,
    ) -> None:
        if not (is_classic(agent) or is_agentchat(agent)):
            raise UsageError(
                f"AutoGenAdapter takes an AutoGen agent, group chat or team, not a {type(agent).__name__}."
            )
        max_steps = require_whole("max_steps", max_steps, 1)
        if sender is not None and not (is_classic(agent) and has_base(sender, "autogen", "ConversableAgent")):
            raise UsageError("sender= takes a classic ConversableAgent, and goes with a classic agent or group chat.")
        super().__init__(name or getattr(agent, "name", None) or type(agent).__name__)
        self._agent, self._sender, self._answer_from, self._max_steps = agent, sender, answer_from, max_steps
        self._known: dict[Any, Any] = {}
        names = self._new_chat().names()
        if answer_from is not None and answer_from not in names:
            raise UsageError(f"answer_from={answer_from!r} names no agent. The agents are: {', '.join(names)}.")

    def fingerprint(self) -> Mapping[str, Any]:
        return self._new_chat().definition() | {"options": [self._answer_from, self._max_steps]}

    async def _invoke(self, input_text: Any, /, **context: Any) -> Trace:
        builder = self._create_builder()
        state = builder.conversation.state
        if "autogen" not in state:
            state["autogen"] = self._new_chat()
        chat = state["autogen"]
        with chat.recorder.turn(builder):
            await chat.run(_task(input_text), context)
            builder.output = chat.recorder.answer(self._answer_from)
        return builder.build()

    def _new_chat(self) -> ClassicChat | AgentChatChat:
        """A private copy of the agent, ready for one conversation."""
        from ._recorder import Recorder

        recorder = Recorder(self._max_steps, self._warn)
        if is_classic(self._agent):
            from ._classic.chat import Chat as ClassicChat

            return ClassicChat(self._agent, self._sender, recorder, self._known)
        from ._agentchat.chat import Chat as AgentChatChat

        return AgentChatChat(self._agent, recorder, self._known)


def _task(value: Any) -> Any:
    """The input as text, unless it is a message of the framework's or has parts such as images."""
    if isinstance(value, Mapping) and "content" in value and set(value) <= {"role", "content"}:
        if value.get("role", "user") != "user":
            raise UsageError(
                f"The input is a message with the role {value['role']!r}. Only the user's can open a turn."
            )
        if isinstance(value["content"], list):
            return {"content": value["content"]}
        value = value["content"]
    items = list(value) if isinstance(value, list | tuple) else [value]
    if items and all(has_base(item, "autogen_agentchat", "BaseChatMessage") for item in items):
        return items
    if items and all(isinstance(item, Mapping) and "role" in item for item in items):
        raise UsageError("The input is a list of chat messages. Give the user's side as Case(turns=[...]).")
    if value is None:
        raise UsageError("The input is None, so there is nothing to send to the agent.")
    return as_text(value)
