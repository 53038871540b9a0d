"""One trial's copy of classic agents and group chats."""

from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from autogen import ConversableAgent, GroupChat, LLMConfig, OpenAIWrapper
from autogen.agentchat.group import ContextVariables, Handoffs
from autogen.agentchat.group.patterns.pattern import Pattern

from entropy_core.sdk import has_base, require_attributes

from .._copying import Copier, is_from_autogen, shallow

_OWNED = (ConversableAgent, GroupChat, Pattern, OpenAIWrapper, LLMConfig, ContextVariables, Handoffs)
_AGENT_ATTRIBUTES = (
    *("_oai_messages", "_consecutive_auto_reply_counter", "_max_consecutive_auto_reply_dict", "_human_input"),
    *("_reply_func_list", "_function_map", "_code_execution_config", "_is_termination_msg", "reply_at_receive"),
    *("_generate_oai_reply_from_client", "_run_async_in_thread", "_max_consecutive_auto_reply"),
)
_CLIENT_ATTRIBUTES = ("_clients", "_config_list", "_response_metadata", "_response_buffer")


class ClassicCopier(Copier):
    """Copies start with no history, counters or caches. ``members`` are the copies that recording must attach to."""

    def __init__(self, known: dict[Any, Any], warn: Callable[[str], None]) -> None:
        super().__init__(known, warn)
        self.members: list[Any] = []

    def owns(self, cls: type) -> bool:
        return any(base in _OWNED for base in cls.__mro__)

    def searches_all_attributes(self, cls: type) -> bool:
        return is_from_autogen(cls)

    def duplicate(self, value: Any) -> Any:
        bases = type(value).__mro__  # isinstance is slow on these, which derive from protocols
        if LLMConfig in bases:  # handoffs rewrite its tools
            require_attributes(value, "_model")
            return shallow(value, _model=value._model.model_copy())
        if ConversableAgent in bases:
            own = self._agent(value)
        elif OpenAIWrapper in bases:
            own = self._client(value)
        elif GroupChat in bases:
            require_attributes(value, "_create_internal_agents", "_auto_select_speaker")
            # A manager holds several shallow copies of its group, which must go on sharing one list.
            if id(value.messages) not in self._copies:
                self.remember(value.messages, [])
            own = self.clone(value)
        else:
            return self.clone(value)
        self.members.append(own)
        return own

    def _agent(self, agent: Any) -> Any:
        require_attributes(agent, *_AGENT_ATTRIBUTES)
        fresh: dict[str, Any] = {
            "_oai_messages": defaultdict(list),
            "_consecutive_auto_reply_counter": defaultdict(int),
            "_max_consecutive_auto_reply_dict": None,
            "reply_at_receive": defaultdict(bool),
            "_human_input": [],
            "_finished_chats": [],
            "client_cache": None,
            "previous_cache": None,
            "run_executor": None,
        }
        own = self.clone(agent, fresh)
        # Most entries only remember past partners; those that differ were set for that sender.
        limits = agent._max_consecutive_auto_reply_dict.items()
        own._max_consecutive_auto_reply_dict = defaultdict(
            own.max_consecutive_auto_reply,
            {self.copy(sender): limit for sender, limit in limits if limit != agent._max_consecutive_auto_reply},
        )
        if agent._code_execution_config is not False:
            self.warn(
                f"Trials share the code executor of {agent.name} and its files. Use from_factory to separate them."
            )
        for hook in agent.hook_lists["process_last_received_message"]:
            if has_base(getattr(hook, "__self__", None), "autogen", "Teachability"):
                self.warn(f"Trials share the Teachability store of {agent.name}. Use from_factory to separate them.")
        self.warn_of_shared_attributes(agent, own)
        return own

    def _client(self, client: Any) -> Any:
        require_attributes(client, *_CLIENT_ATTRIBUTES)
        return shallow(
            client,
            _clients=[_provider(provider) for provider in client._clients],
            _response_metadata={},
            _response_buffer=deque(maxlen=client._response_buffer.maxlen),
            _round_robin_index=0,
            total_usage_summary=None,
            actual_usage_summary=None,
        )


def _provider(provider: Any) -> Any:
    """The Responses clients chain each request to the one before, whoever made it."""
    chained = [name for name in ("previous_response_id", "_previous_response_id") if hasattr(provider, name)]
    if not chained:
        return provider
    containers = {name: item.copy() for name, item in vars(provider).items() if type(item) in (list, dict, set)}
    return shallow(provider, **containers, **dict.fromkeys(chained))


def without_caches(configs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A cache would answer every trial with the first one's reply. An entry's settings override a call's."""
    return [{**config, "cache": None, "cache_seed": None} for config in configs]
