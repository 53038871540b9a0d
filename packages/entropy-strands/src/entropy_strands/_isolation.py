"""One private copy of an agent for each trial. Every private attribute that we touch is here."""

import threading
import weakref
from collections import deque
from collections.abc import Iterator
from copy import copy
from enum import Enum
from functools import partial
from types import CellType, FunctionType, MethodType
from typing import Any
from uuid import uuid4

from strands import Agent
from strands.handlers.callback_handler import PrintingCallbackHandler, null_callback_handler
from strands.tools.decorator import DecoratedFunctionTool
from strands.types.tools import AgentTool

from entropy_core.sdk import has_base, require_attributes, values_named_by

# These hold connections or lie outside the agent, so a copy would separate nothing.
_SHARED = ("Model", "ToolProvider", "Tracer", "Sandbox", "Storage", "SessionManager", "MemoryStore", "MiddlewareStage")
_FRESH = {type(make()): make for make in (threading.Lock, threading.RLock, threading.Event)}


def team(agent: Agent) -> Iterator[Agent]:
    """The agent, and those that it has as tools."""
    yield agent
    for tool in agent.tool_registry.registry.values():
        if isinstance(inner := getattr(tool, "agent", None), Agent) and tool.tool_type == "agent":
            yield from team(inner)


def copy_of(agent: Agent) -> Agent:
    """A silent copy that saves to no session."""
    require_attributes(agent, "_session_manager", "_session_id")
    require_attributes(agent.hooks, "_registered_callbacks")
    require_attributes(agent.tool_registry, "_tool_providers")
    copies: dict[int, Any] = {}
    own: Agent = _copy(agent, copies)
    for member in (each for each in copies.values() if isinstance(each, Agent)):  # hooks and plugins may hold some too
        if (session := member._session_manager) is not None:
            for entries in member.hooks._registered_callbacks.values():
                entries[:] = [
                    entry for entry in entries if not any(each is session for each in _owners(entry.callback))
                ]
        member._session_manager, member._session_id = None, uuid4().hex[:8]
        member.tool_registry._tool_providers = []  # or collecting the copy would close the agent's MCP clients
        if isinstance(member.callback_handler, PrintingCallbackHandler):
            member.callback_handler = null_callback_handler
    return own


def with_function(tool: DecoratedFunctionTool[..., Any], wrap: Any) -> AgentTool:
    """A copy of a ``@tool`` that runs ``wrap(function, **arguments)``."""
    require_attributes(tool, "_tool_func")
    own = copy(tool)
    own._tool_func = partial(wrap, tool._tool_func)
    return own


def tools_with_shared_agents(agent: Agent) -> Iterator[str]:
    members = list(team(agent))
    for name, tool in (item for member in members for item in member.tool_registry.registry.items()):
        function = getattr(tool, "_tool_func", None)
        if isinstance(function, MethodType):
            owner = function.__self__  # if it is copied, as a plugin is, so are the agents that it holds
            named = [] if _is_part_of_the_agent(owner) else list(getattr(owner, "__dict__", {}).values())
        else:
            named = values_named_by(function, deep=True) if isinstance(function, FunctionType) else []
        if any(isinstance(value, Agent) for value in named):
            yield name


def _owners(callback: Any) -> list[Any]:
    return values_named_by(callback) if isinstance(callback, FunctionType) else [getattr(callback, "__self__", None)]


def _is_part_of_the_agent(value: Any) -> bool:
    if not getattr(value, "__dict__", None) or isinstance(value, type | Enum) or has_base(value, "strands", *_SHARED):
        return False
    if isinstance(value, AgentTool):
        return isinstance(value, DecoratedFunctionTool) or value.tool_type == "agent"
    return hasattr(type(value), "register_hooks") or any(
        c.__module__.startswith("strands.") for c in type(value).__mro__
    )


def _copy(value: Any, copies: dict[int, Any]) -> Any:
    """A deep copy of the framework's objects and of hook providers, which shares every other object.

    ``deepcopy`` fails on their locks, and would leave their weak references and closures pointing at the original.
    """
    kind: Any = type(value)
    if id(value) in copies:
        return copies[id(value)]
    if kind in _FRESH:
        return copies.setdefault(id(value), _FRESH[kind]())
    if kind is MethodType:
        return MethodType(value.__func__, _copy(value.__self__, copies))
    if kind is weakref.ref:
        return weakref.ref(copies[id(value())]) if id(value()) in copies else value
    if kind is tuple:
        return tuple(_copy(item, copies) for item in value)
    if kind is FunctionType:
        if not (value.__closure__ and value.__globals__["__name__"].startswith("strands.")):
            return value
        cells = tuple(CellType() for _ in value.__closure__)
        own = copies[id(value)] = FunctionType(value.__code__, value.__globals__, None, value.__defaults__, cells)
        own.__kwdefaults__, own.__dict__ = value.__kwdefaults__, value.__dict__
        for cell, old in zip(cells, value.__closure__, strict=True):
            if old != CellType():
                cell.cell_contents = _copy(old.cell_contents, copies)
        return own
    if isinstance(value, dict | weakref.WeakKeyDictionary):
        mapping = copies[id(value)] = value.copy()
        mapping.clear()
        for key, item in value.items():
            mapping[copies.get(id(key), key)] = _copy(item, copies)
        return mapping
    if isinstance(value, list | deque):
        items = copies[id(value)] = value.copy()
        for index, item in enumerate(value):
            items[index] = _copy(item, copies)
        return items
    if isinstance(value, set):
        return copies.setdefault(id(value), value.copy())
    if not _is_part_of_the_agent(value):
        return value
    part = copies[id(value)] = object.__new__(kind)
    vars(part).update({name: _copy(item, copies) for name, item in vars(value).items()})
    return part
