"""Build hooks that make each folder in packages/ a dependency or an extra of ``entropy``.

The names ``entropy`` and ``entropy-*`` are not ours on PyPI, so an install from a checkout must never
ask the index for them: there, each is named by its path. A release must hold no path, so
the sdist, and the wheel built from it, name them by exact version.
"""

import re
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface


def _requirements(folder: Path) -> list[str]:
    """A sibling with its framework, and every sibling that it needs, by path."""
    project = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extra = "[framework]" if "framework" in project.get("optional-dependencies", {}) else ""
    found = [f"{folder.name}{extra} @ {folder.as_uri()}"]
    for dependency in project["dependencies"]:
        if sibling := re.match(r"entropy-[a-z-]+", dependency):
            found += _requirements(folder.with_name(sibling[0]))
    return found


def _other_extras(folder: Path) -> dict[str, list[str]]:
    """A sibling's extras besides ``framework``, such as ``agentchat``, are our extras under their own names."""
    project = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    names = [name for name in project.get("optional-dependencies", {}) if name != "framework"]
    return {name: [f"{folder.name}[{name}] @ {folder.as_uri()}", *_requirements(folder)[1:]] for name in names}


class Siblings(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        found = {path.parent.name: path.parent for path in sorted(Path(self.root).glob("packages/*/pyproject.toml"))}
        required = self.config["requires"]
        metadata["dependencies"] = [f"{name} @ {found[name].as_uri()}" if name in found else name for name in required]
        folders = [folder for name, folder in found.items() if name not in required]
        siblings = {folder.name.removeprefix("entropy-"): _requirements(folder) for folder in folders}
        for folder in folders:
            siblings |= _other_extras(folder)
        metadata["optional-dependencies"] = siblings | self.config["extras"]


class PinSiblings(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        core = self.metadata.core
        for requirements in (core.dependencies, *core.optional_dependencies.values()):
            requirements[:] = [re.sub(r" ?@ .*", f"=={self.metadata.version}", line) for line in requirements]
