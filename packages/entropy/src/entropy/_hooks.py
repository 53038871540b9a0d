"""List the plugins, and ask them for commands and for what a notebook shows."""

from dataclasses import dataclass
from typing import Any

from entropy_core.adapters.finding import all_adapters
from entropy_core.plugins import manager


@dataclass(frozen=True)
class PluginInfo:
    """An installed plugin, as ``list_plugins`` gives it.

    Attributes:
        name: The name of its entry point.
        distribution: The package that it comes from.
        version: That package's version.
        adapters: The names of the adapters that it gives.
        error: Why it failed, or ``None``.
    """

    name: str
    distribution: str
    version: str
    adapters: tuple[str, ...]
    error: str | None


def list_plugins() -> list[PluginInfo]:
    """Every plugin found through an entry point, those that failed to load too."""
    adapters = all_adapters()
    return [
        PluginInfo(
            plugin.name,
            plugin.distribution.name,
            plugin.distribution.version,
            tuple(found.name for owner, found in adapters if owner is plugin),
            plugin.error,
        )
        for plugin in manager().plugins.values()
        if plugin.distribution is not None
    ]


def plugin_commands() -> list[Any]:
    """The Click commands that plugins give through the ``entropy_commands`` hook."""
    return [command for _, command in manager().collect("entropy_commands")]


def notebook_html(hook: str, **subject: Any) -> str | None:
    """The first HTML that a plugin gives for this hook."""
    pages = (render(**subject) for _, render in manager().implementations(hook))
    return next(filter(None, pages), None)
