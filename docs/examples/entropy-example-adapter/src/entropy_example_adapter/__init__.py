import copy

from entropy_core.sdk import BaseAdapter, as_chat, declare_adapter, has_base, run_in_thread


class TinyAgentAdapter(BaseAdapter):
    isolated = conversational = runs_tools = True
    reports_model_calls = False  # the wire sees them

    def __init__(self, agent):
        super().__init__("tinyagent")
        self._agent = agent

    def check_input(self, input):
        as_chat(input)  # refuses, before any trial, what cannot reach the model

    async def _invoke(self, input, /, **context):
        builder, agent = self._create_builder(), copy.copy(self._agent)
        agent.messages = builder.conversation.state.setdefault("messages", list(agent.messages))
        call_tool = agent.call_tool
        agent.call_tool = lambda name, args: builder.run_tool(name, args, lambda: call_tool(name, args))
        *earlier, last = (message.to_dict() for message in as_chat(input))
        agent.messages += earlier
        builder.output = await run_in_thread(agent.ask, last["content"])
        return builder.build()


entropy_adapters = declare_adapter("tinyagent", lambda agent: has_base(agent, "tinyagent", "Agent"), TinyAgentAdapter)
