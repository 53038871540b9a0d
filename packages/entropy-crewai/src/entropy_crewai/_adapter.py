"""The adapter for CrewAI. Modules that import CrewAI are loaded only when an adapter is made."""

from collections.abc import Collection
from typing import Any

from entropy_core.sdk import BaseAdapter, Trace, UsageError, has_base, require_framework, require_whole


def is_runnable(value: object) -> bool:
    return has_base(value, "crewai", "Crew", "Agent", "Flow")


class CrewAIAdapter(BaseAdapter):
    """A ``Crew``, an ``Agent`` or a ``Flow``. Each trial runs a copy of its own.

    Args:
        crew: What to run. It is never changed. For a ``@CrewBase`` class, pass ``MyCrew().crew()``.
        input_key: The placeholder of a crew, or the field of a flow's state, that takes an input that is not a dict.
        max_model_calls: A turn that needs more model calls ends as an error.
        tracing: Whether to leave CrewAI's own tracing as it is configured. It may upload prompts and answers, or
            ask at the terminal.
        name: The agent's name in the results.

    Raises:
        UsageError: The first argument is of another kind, or an option is not valid.
        UnsupportedFramework: The installed version of the framework cannot be driven.

    Example:
        ``agent = from_crewai(crew, input_key="topic")``
    """

    isolated = True
    runs_tools = True

    def __init__(
        self,
        crew: Any,
        *,
        input_key: str | None = None,
        max_model_calls: int = 200,
        tracing: bool = False,
        name: str | None = None,
    ) -> None:
        require_framework("entropy-crewai", "crewai")
        if not is_runnable(crew):
            given = f"the class {crew.__name__}" if isinstance(crew, type) else f"a {type(crew).__name__}"
            raise UsageError(
                f"CrewAIAdapter takes a Crew, an Agent or a Flow, not {given}. "
                "For a @CrewBase class, pass MyCrew().crew()."
            )
        max_model_calls = require_whole("max_model_calls", max_model_calls, 1)
        if input_key is not None and not (isinstance(input_key, str) and input_key):
            raise UsageError(f'input_key= takes a name, such as input_key="topic", not {input_key!r}.')
        from ._runners import runner_for
        from ._unattended import prepare_process

        self._agent, self._input_key, self._limit, self._tracing = crew, input_key, max_model_calls, tracing
        self._runner = runner_for(crew)
        super().__init__(name or self._runner.name_of(crew))
        self.conversational = self._runner.converses(crew)
        prepare_process()

    async def _invoke(self, input_text: Any, /, **context: Any) -> Trace:
        from ._sharing import CrewLocks
        from ._supervisor import Supervisor
        from ._unattended import unattended

        builder = self._create_builder()
        state = builder.conversation.state
        with unattended(self._tracing, verbose=getattr(self._agent, "verbose", False)):
            if "runner" not in state:
                state["runner"] = self._runner(self._agent, self._input_key, builder.conversation, self._warn)
                state["locks"] = CrewLocks(self._warn)
            builder.cap_model_calls(self._limit)
            with Supervisor(builder, state["runner"].copy, state["locks"], self._warn):
                builder.output = await state["runner"].run(input_text, context, builder)
        return builder.build()

    def check_input(self, input: Any) -> None:
        self._runner.check_input(self._agent, self._input_key, input)

    def tool_names(self) -> Collection[str] | None:
        from ._tools import tool_names

        return tool_names(self._agent)
