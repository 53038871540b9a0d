"""The ``from_*`` helpers. Each repeats its adapter's keywords, so that an editor shows them with no adapter loaded."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .._adapters.base import BaseAdapter
from .frameworks import adapter_class


def from_langchain(
    runnable: Any,
    *,
    input_key: str | None = "input",
    extra_inputs: Mapping[str, Any] | None = None,
    output_key: str | None = None,
    max_model_calls: int | None = 50,
    tracing: bool = False,
    name: str | None = None,
) -> BaseAdapter:
    """Bind a LangChain runnable, chain or chat model.

    Each trial has its own checkpoints and chat histories, and bypasses the model's cache.

    Args:
        runnable: A runnable, a chat model or a graph.
        input_key: The key that takes a text input, where the runnable takes a dict. By default it is found from the
            runnable. ``None`` passes the input as it is.
        extra_inputs: More keys for every input. A case's context overrides them.
        output_key: The key of the result that holds the answer, where the usual rules do not find it.
        max_model_calls: A turn that needs more model calls ends as an error. ``None`` sets no limit.
        tracing: Whether LangSmith may trace the runs, if it is set up to.
        name: The agent's name in the results.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        AdapterNotInstalled: The extra ``entropy[langchain]`` is not installed.
        UsageError: The first argument is of another kind, or an option is not valid.
        UnsupportedFramework: The installed version of the framework cannot be driven.

    Example:
        ``agent = from_langchain(prompt | model, input_key="question")``
    """
    return adapter_class("langchain")(
        runnable,
        input_key=input_key,
        extra_inputs=extra_inputs,
        output_key=output_key,
        max_model_calls=max_model_calls,
        tracing=tracing,
        name=name,
    )


def from_langgraph(
    graph: Any,
    *,
    input_key: str | None = "input",
    extra_inputs: Mapping[str, Any] | None = None,
    output_key: str | None = None,
    max_model_calls: int | None = 50,
    tracing: bool = False,
    name: str | None = None,
) -> BaseAdapter:
    """Bind a LangGraph graph.

    Each trial has its own thread, checkpoints and node caches. The graph's store is shared.

    Args:
        graph: A graph, compiled or not, such as ``create_agent`` makes.
        input_key: The key that takes a text input, where the runnable takes a dict. By default it is found from the
            runnable. ``None`` passes the input as it is.
        extra_inputs: More keys for every input. A case's context overrides them.
        output_key: The key of the result that holds the answer, where the usual rules do not find it.
        max_model_calls: A turn that needs more model calls ends as an error. ``None`` sets no limit.
        tracing: Whether LangSmith may trace the runs, if it is set up to.
        name: The agent's name in the results.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        AdapterNotInstalled: The extra ``entropy[langgraph]`` is not installed.
        UsageError: The first argument is of another kind, or an option is not valid.
        UnsupportedFramework: The installed version of the framework cannot be driven.

    Example:
        ``agent = from_langgraph(create_agent(model, tools), max_model_calls=20)``
    """
    return adapter_class("langgraph")(
        graph,
        input_key=input_key,
        extra_inputs=extra_inputs,
        output_key=output_key,
        max_model_calls=max_model_calls,
        tracing=tracing,
        name=name,
    )


def from_openai(
    agent: Any,
    *,
    context: Any = None,
    context_factory: Callable[[], Any] | None = None,
    run_config: Any = None,
    max_turns: int = 10,
    hooks: Any = None,
    tracing: bool = False,
    name: str | None = None,
) -> BaseAdapter:
    """Bind an agent of the OpenAI Agents SDK.

    Each trial runs its own copies of the agent, its handoffs and the agents that it uses as tools.

    Args:
        agent: An ``agents.Agent``.
        context: The run context. Each trial gets a deep copy, with the case's context set on it.
        context_factory: Makes each trial's run context, in place of ``context``. It may be async.
        run_config: A ``RunConfig``, or a dict of its fields.
        max_turns: The SDK's limit for one input. A run that needs more ends as an error.
        hooks: Your ``RunHooks``.
        tracing: Whether to turn on the SDK's own traces, which it uploads to OpenAI. A ``run_config`` alone does not.
        name: The agent's name in the results.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        AdapterNotInstalled: The extra ``entropy[openai-agents]`` is not installed.
        UsageError: The first argument is of another kind, or an option is not valid.
        UnsupportedFramework: The installed version of the framework cannot be driven.

    Example:
        ``agent = from_openai(triage, context=Customer(id=7), max_turns=20)``
    """
    return adapter_class("openai-agents")(
        agent,
        context=context,
        context_factory=context_factory,
        run_config=run_config,
        max_turns=max_turns,
        hooks=hooks,
        tracing=tracing,
        name=name,
    )


def from_crewai(
    crew: Any,
    *,
    input_key: str | None = None,
    max_model_calls: int = 200,
    tracing: bool = False,
    name: str | None = None,
) -> BaseAdapter:
    """Bind a CrewAI crew, agent or flow.

    Each trial runs a copy of its own.

    Args:
        crew: A ``Crew``, an ``Agent`` or a ``Flow``.
        input_key: The placeholder of a crew, or the field of a flow's state, that takes an input that is not a dict.
        max_model_calls: A turn that needs more model calls ends as an error.
        tracing: Whether to leave CrewAI's own tracing as it is configured. It may upload prompts and answers, or
            ask at the terminal.
        name: The agent's name in the results.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        AdapterNotInstalled: The extra ``entropy[crewai]`` is not installed.
        UsageError: The first argument is of another kind, or an option is not valid.
        UnsupportedFramework: The installed version of the framework cannot be driven.

    Example:
        ``agent = from_crewai(crew, input_key="topic")``
    """
    return adapter_class("crewai")(
        crew, input_key=input_key, max_model_calls=max_model_calls, tracing=tracing, name=name
    )


def from_pydanticai(
    agent: Any,
    *,
    deps: Any = None,
    deps_factory: Callable[[], Any] | None = None,
    name: str | None = None,
    model: Any = None,
    model_settings: Any = None,
    instructions: Any = None,
    output_type: Any = None,
    toolsets: Any = None,
    capabilities: Any = None,
    retries: Any = None,
    metadata: Any = None,
    usage_limits: Any = None,
) -> BaseAdapter:
    """Bind a PydanticAI agent.

    Each trial has its own history and deps. The options from ``model`` on go to ``Agent.run``.

    Args:
        agent: A ``pydantic_ai.Agent``, or a wrapper of one.
        deps: The agent's deps. Each trial gets a deep copy, with the case's context set on it.
        deps_factory: Makes each trial's deps, in place of ``deps``. It may be async, and can use
            ``current_trial().state`` from a case's setup.
        name: The agent's name in the results.
        model: A model, or its name, in place of the agent's.
        model_settings: Settings such as the temperature, on top of the agent's.
        instructions: Further instructions.
        output_type: An output type in place of the agent's.
        toolsets: Further toolsets.
        capabilities: Further capabilities.
        retries: How often a tool or the output may be retried.
        metadata: The metadata of each run.
        usage_limits: The SDK's ``UsageLimits``. By default a turn ends as an error after 50 requests.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        AdapterNotInstalled: The extra ``entropy[pydantic-ai]`` is not installed.
        UsageError: The first argument is of another kind, or an option is not valid.
        UnsupportedFramework: The installed version of the framework cannot be driven.

    Example:
        ``agent = from_pydanticai(support, deps=Shop(orders={}))``
    """
    return adapter_class("pydantic-ai")(
        agent,
        deps=deps,
        deps_factory=deps_factory,
        name=name,
        model=model,
        model_settings=model_settings,
        instructions=instructions,
        output_type=output_type,
        toolsets=toolsets,
        capabilities=capabilities,
        retries=retries,
        metadata=metadata,
        usage_limits=usage_limits,
    )


def from_autogen(
    agent: Any, *, sender: Any = None, answer_from: str | None = None, max_steps: int = 50, name: str | None = None
) -> BaseAdapter:
    """Bind an AutoGen agent, group chat or team.

    Each trial runs a copy of its own.

    Args:
        agent: A classic ``ConversableAgent``, ``GroupChat``, ``GroupChatManager`` or ``Pattern``, or an AgentChat agent
            or team.
        sender: In classic AutoGen, the agent that opens the chat with the input, as in ``sender.initiate_chat``,
            such as a ``UserProxyAgent`` that executes code.
        answer_from: The name of the agent whose last message is the answer. By default it is whoever spoke last.
        max_steps: The most model calls, and the most messages from one agent, in a turn. More is an error.
        name: The agent's name in the results.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        AdapterNotInstalled: The extra ``entropy[autogen]`` is not installed.
        UsageError: The first argument is of another kind, or an option is not valid.
        UnsupportedFramework: The installed version of the framework cannot be driven.

    Example:
        ``agent = from_autogen(team, answer_from="writer")``
    """
    return adapter_class("autogen", agent)(
        agent, sender=sender, answer_from=answer_from, max_steps=max_steps, name=name
    )


def from_google_adk(
    agent: Any,
    *,
    name: str | None = None,
    output_key: str | None = None,
    user_id: str = "user",
    run_config: Any = None,
    max_model_calls: int = 50,
    max_events: int = 2000,
) -> BaseAdapter:
    """Bind a Google ADK agent, workflow or app.

    Each trial gets a copy of it and a new session.

    Args:
        agent: An ADK agent, ``Workflow``, ``App`` or ``Runner``.
        name: The agent's name in the results.
        output_key: The key of the session's state that holds the answer. By default the answer is the last reply.
        user_id: Whose memories, artifacts and credentials a ``Runner``'s services are asked for.
        run_config: A ``RunConfig`` for every run. Its streaming mode and its tool thread pool are not used, and
            ``support_cfc`` is refused.
        max_model_calls: A turn that needs more model calls, sub-agents' included, ends as an error.
        max_events: The same for events, which stops a loop that calls no model.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        AdapterNotInstalled: The extra ``entropy[google-adk]`` is not installed.
        UsageError: The first argument is of another kind, or an option is not valid.
        UnsupportedFramework: The installed version of the framework cannot be driven.

    Example:
        ``agent = from_google_adk(pipeline, output_key="summary")``
    """
    return adapter_class("google-adk")(
        agent,
        name=name,
        output_key=output_key,
        user_id=user_id,
        run_config=run_config,
        max_model_calls=max_model_calls,
        max_events=max_events,
    )


def from_mcp(session: Any, tool: str = "run", *, name: str | None = None) -> BaseAdapter:
    """Bind one tool of an MCP server.

    A trial is one call of the tool. Trials share the server, so by default they run one at a time.

    Args:
        session: An open ``ClientSession`` or ``Client``.
        tool: The name of the tool. A dict input is its arguments, and any other input goes to its one required
            argument.
        name: The agent's name in the results.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        AdapterNotInstalled: The extra ``entropy[mcp]`` is not installed.
        UsageError: The first argument is of another kind, or an option is not valid.
        UnsupportedFramework: The installed version of the framework cannot be driven.

    Example:
        ``agent = from_mcp(session, "search")``
    """
    return adapter_class("mcp")(session, tool=tool, name=name)


def from_anthropic(
    client: Any,
    *,
    model: str | None = None,
    system: str | list[dict[str, Any]] | None = None,
    max_tokens: int = 1024,
    tools: Iterable[Any] | None = None,
    max_model_calls: int = 25,
    name: str | None = None,
    **request: Any,
) -> BaseAdapter:
    """Bind an Anthropic client.

    EntroPy keeps each trial's history and runs the tool loop.

    Args:
        client: A client such as ``Anthropic()``, ``AsyncAnthropic()`` or ``AnthropicBedrock()``.
        model: The model. By default it is ``"claude-sonnet-4-6"``, or if the installed SDK has retired that one, the
            newest Sonnet that it lists.
        system: The system prompt, as text or blocks.
        max_tokens: The limit of one reply. If it is so large that the SDK requires a stream, one is used.
        tools: Python functions, the SDK's ``beta_tool`` objects, or the definitions of tools that Anthropic runs.
        max_model_calls: A turn that needs more model calls ends as an error.
        name: The agent's name in the results.
        **request: Further arguments of ``messages.create``, such as ``thinking``. A case's context overrides them.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        AdapterNotInstalled: The extra ``entropy[anthropic]`` is not installed.
        UsageError: The first argument is of another kind, or an option is not valid.
        UnsupportedFramework: The installed version of the framework cannot be driven.

    Example:
        ``agent = from_anthropic(Anthropic(), system="Be brief.", tools=[get_weather])``
    """
    return adapter_class("anthropic")(
        client,
        model=model,
        system=system,
        max_tokens=max_tokens,
        tools=tools,
        max_model_calls=max_model_calls,
        name=name,
        **request,
    )


def from_http(
    url: str,
    *,
    model: str | None = None,
    body: Any = None,
    output: str | None = None,
    headers: Mapping[str, str] | None = None,
    max_bytes: int = 10_000_000,
    name: str | None = None,
) -> BaseAdapter:
    """Bind a deployed agent, which takes each turn as one POST of JSON.

    The endpoint is the agent, so its 5xx is the agent's error. Only a 429 is waited out. Each trial has a session id
    and cookies of its own.

    Args:
        url: Where to post. With ``model``, ``/chat/completions`` is added to a base URL.
        model: For an OpenAI-compatible endpoint, the model to ask for.
        body: The JSON to post, by default ``{"input": "{input}"}``. The values ``"{input}"``, ``"{history}"`` (the
            earlier turns, as messages) and ``"{session}"`` are filled in. With ``model``, more fields for the request.
        output: The dotted path to the answer in the reply, such as ``"messages.-1.text"``, or to the text to join
            in each event of a stream. By default the answer is the whole reply, or with ``model`` its message.
        headers: Headers for each request, which are never logged. Like the URL, they may hold ``{session}``.
        max_bytes: A longer reply ends the turn as an error.
        name: The agent's name in the results. By default it is made of the host and the model.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        AdapterNotInstalled: The extra ``entropy[http]`` is not installed.
        UsageError: The URL, the body or a header is not valid.

    Example:
        ``agent = from_http("http://localhost:8000/chat", body={"text": "{input}", "id": "{session}"}, output="reply")``
    """
    return adapter_class("http")(
        url, model=model, body=body, output=output, headers=headers, max_bytes=max_bytes, name=name
    )


def from_command(
    argv: Sequence[str | os.PathLike[str]],
    *,
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    max_bytes: int = 10_000_000,
    name: str | None = None,
) -> BaseAdapter:
    """Bind a program in any language, which is run once for each turn and prints its answer.

    Its model calls are traced, resent and replayed if ``OPENAI_BASE_URL`` or ``ANTHROPIC_BASE_URL`` is set to the
    address that it calls. For other providers, see docs/adapters/command.md. An exit code other than 0 is an error.

    Args:
        argv: The program and its arguments, which no shell reads. The input goes to standard input, unless an argument
            is ``"{input}"``. For conversations, add ``"{history}"`` (the earlier turns, as JSON) or ``"{session}"``.
        cwd: The folder to run it in. By default it is the current one.
        env: Variables to add to this process's environment.
        max_bytes: More standard output than this ends the turn as an error.
        name: The agent's name in the results. By default it is made of the program and its script.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        AdapterNotInstalled: The extra ``entropy[command]`` is not installed.
        UsageError: The program is not found, or an argument is not valid.

    Example:
        ``agent = from_command(["node", "agent.js", "{input}"])``
    """
    return adapter_class("command")(argv, cwd=cwd, env=env, max_bytes=max_bytes, name=name)


def from_smolagents(agent: Any, *, name: str | None = None) -> BaseAdapter:
    """Bind a smolagents agent.

    Each trial runs a copy with its own memory, variables and managed agents.

    Args:
        agent: A ``ToolCallingAgent``, or a ``CodeAgent`` with the local executor.
        name: The agent's name in the results.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        AdapterNotInstalled: The extra ``entropy[smolagents]`` is not installed.
        UsageError: The first argument is of another kind, or runs its code in a remote sandbox.
        UnsupportedFramework: The installed version of the framework cannot be driven.

    Example:
        ``agent = from_smolagents(CodeAgent([get_weather], model))``
    """
    return adapter_class("smolagents")(agent, name=name)


def from_llamaindex(agent: Any, *, max_iterations: int | None = None, name: str | None = None) -> BaseAdapter:
    """Bind a LlamaIndex agent.

    Each trial has its own ``Context``, and so its own memory and state.

    Args:
        agent: A ``FunctionAgent``, a ``ReActAgent`` or an ``AgentWorkflow``.
        max_iterations: The most steps in one turn. By default it is the framework's limit, 20.
        name: The agent's name in the results.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        AdapterNotInstalled: The extra ``entropy[llamaindex]`` is not installed.
        UsageError: The first argument is of another kind, or an option is not valid.
        UnsupportedFramework: The installed version of the framework cannot be driven.

    Example:
        ``agent = from_llamaindex(FunctionAgent(tools=[get_weather], llm=llm))``
    """
    return adapter_class("llamaindex")(agent, max_iterations=max_iterations, name=name)


def from_strands(agent: Any, *, max_model_calls: int | None = 50, name: str | None = None) -> BaseAdapter:
    """Bind a Strands agent.

    Each trial runs a copy with its own messages, state, hooks, plugins and sub-agents.

    Args:
        agent: A ``strands.Agent``.
        max_model_calls: The most model calls in one turn, those of sub-agents included. ``None`` sets no limit.
        name: The agent's name in the results.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        AdapterNotInstalled: The extra ``entropy[strands]`` is not installed.
        UsageError: The first argument is of another kind, or an option is not valid.
        UnsupportedFramework: The installed version of the framework cannot be driven.

    Example:
        ``agent = from_strands(Agent(model, tools=[get_weather]))``
    """
    return adapter_class("strands")(agent, max_model_calls=max_model_calls, name=name)
