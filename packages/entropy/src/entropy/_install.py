"""The command that installs one of our extras."""

import json
import shlex
from pathlib import Path
from urllib.parse import urlsplit

_SIBLINGS = {"langgraph": ["langchain", "langgraph"], "cli": ["report", "cli"], "cost": [], "yaml": []}


def install_command(extra: str) -> str:
    """A command that takes the extra from where the core came from: the name on PyPI is a stranger's."""
    from urllib.request import url2pathname

    from importlib_metadata import distributions

    records = (found.read_text("direct_url.json") for found in distributions(name="entropy"))
    origin = json.loads(next(records, None) or "{}")
    url = origin.get("url", "")
    if "vcs_info" in origin:
        return "pip install --no-cache-dir " + shlex.quote(
            f"entropy[{extra}] @ git+{url}@{origin['vcs_info']['commit_id']}"
        )
    path = Path(url2pathname(urlsplit(url).path))
    if url.startswith("file:") and (path / "packages" / "entropy-testing").is_dir():
        return shlex.join(["pip", "install", *["-e"] * origin["dir_info"].get("editable", False), f"{path}[{extra}]"])
    if url.startswith("file:") and path.suffix == ".whl":
        names = (name.replace("-", "_") for name in _SIBLINGS.get(extra, [extra]))
        wheels = [path.with_name(path.name.replace("entropy", f"entropy_{name}", 1)) for name in names]
        if all(wheel.exists() for wheel in [path, *wheels]):
            return shlex.join(["pip", "install", f"{path}[{extra}]", *map(str, wheels)])
    return f'pip install ".[{extra}]"  # in a clone of EntroPy'
