"""The command that installs one of our extras."""

import json
import shlex
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

_SIBLINGS = {
    "agentchat": ["autogen"],
    "langgraph": ["langchain", "langgraph"],
    "cli": ["report", "cli"],
    "cost": [],
    "yaml": [],
}


def install_command(extra: str) -> str:
    """A command that takes the extra from where EntroPy came from: the name on PyPI is a stranger's.

    Args:
        extra: The extra's name, such as ``"langgraph"``.
    """
    from importlib_metadata import distributions

    own = next(iter(distributions(name="entropy")), None)
    origin, installer = ((own.read_text(name) if own else None) or "" for name in ("direct_url.json", "INSTALLER"))
    if installer.strip() == "uv":  # its environments have no pip
        command = ["uv", "pip", "install", "--python", sys.executable, "--no-editable"]
    else:
        command = [sys.executable, "-m", "pip", "install"]
    if target := _target(json.loads(origin or "{}"), extra):
        return shlex.join(command + target)
    return f"{shlex.join([*command, f'.[{extra}]'])}  # in a clone of EntroPy"


def _target(origin: dict[str, Any], extra: str) -> list[str] | None:
    from urllib.request import url2pathname

    url = origin.get("url", "")
    if "vcs_info" in origin:
        return ["--no-cache-dir", f"entropy[{extra}] @ git+{url}@{origin['vcs_info']['commit_id']}"]
    if not url.startswith("file:"):
        return None
    path = Path(url2pathname(urlsplit(url).path))
    if path.suffix != ".whl":
        return [f"{path}[{extra}]"] if (path / "packages" / "entropy-testing").is_dir() else None
    names = (name.replace("-", "_") for name in ("core", "wire", *_SIBLINGS.get(extra, [extra])))
    wheels = [path.with_name(path.name.replace("entropy", f"entropy_{name}", 1)) for name in names]
    return [f"{path}[{extra}]", *map(str, wheels)] if all(wheel.exists() for wheel in [path, *wheels]) else None
