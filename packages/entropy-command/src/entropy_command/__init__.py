"""EntroPy's adapter for an agent that is a program."""

from pathlib import Path

from entropy_core.sdk import declare_adapter

from ._adapter import CommandAdapter

__all__ = ["CommandAdapter"]
entropy_adapters = declare_adapter(
    "command", lambda agent: isinstance(agent, Path), lambda path: CommandAdapter([path.absolute()]), priority=-1
)
