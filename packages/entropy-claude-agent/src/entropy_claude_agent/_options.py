"""The options of one trial: its own folders, and no traffic but its model calls."""

import json
import os
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from entropy_core.sdk import Conversation, UsageError, run_in_thread

BASE_URL = "ANTHROPIC_BASE_URL"
_CONFIG = "CLAUDE_CONFIG_DIR"
_ROUTES = (BASE_URL, *(f"CLAUDE_CODE_USE_{cloud}" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY", "ANTHROPIC_AWS")))
_QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_ENABLE_TELEMETRY": "0",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
}


def check_options(options: Any, warn: Callable[[str], None]) -> None:
    if options.resume or options.continue_conversation or {"resume", "continue"} & options.extra_args.keys():
        raise UsageError(
            "Each trial starts a session of its own. Take resume and continue_conversation out of the options, and "
            "give the case its earlier turns with Case(turns=[...])."
        )
    if _CONFIG in options.env and not os.path.isdir(options.env[_CONFIG]):
        raise UsageError(f"{_CONFIG} in options.env is not a folder. Give one for trials to copy, or take it out.")
    if route := _route_left_behind(options):
        raise UsageError(
            f"Your Claude Code settings set {route}, and trials do not read them, so their calls would go to "
            f"another host. Set {route} in options.env."
        )
    if not options.cwd and (options.tools != [] or os.path.exists("CLAUDE.md")):
        warn("The options have no cwd, so each trial runs in an empty folder. Set cwd to the folder to copy.")
    if shared := [str(path) for path in options.add_dirs if _in_cwd(options, path).is_absolute()]:
        warn(f"add_dirs are not copied, so trials share {', '.join(shared)} and may change it. Put it inside cwd.")


def environment(options: Any) -> dict[str, str]:
    """What to add to ours. The address is the one that Claude Code calls if it is given none."""
    address = options.env.get(BASE_URL, os.environ.get(BASE_URL)) or "https://api.anthropic.com"
    return {**_QUIET, **options.env, BASE_URL: address}


def options_for_turn(options: Any, cwd: Path, private: Path, session: str | None) -> Any:
    folders = {_CONFIG: str(private / "config"), "CLAUDE_CODE_TMPDIR": str(private / "tmp")}
    return replace(
        options,
        cwd=cwd,
        add_dirs=[cwd / _in_cwd(options, path) for path in options.add_dirs],
        env=environment(options) | folders,
        resume=session,
        session_id=None,
        include_partial_messages=True,
        forward_subagent_text=True,
        wait_for_background_agents=True,
    )


class _PrivateFolder:
    """Holds what Claude Code keeps of one trial, such as its session, its memory and its temporary files."""

    def __init__(self, config: str | None) -> None:
        # Claude Code shows the model these paths, and a replay knows a UUID for fresh.
        self.path = Path(tempfile.gettempdir(), f"entropy-{uuid.uuid4()}").resolve()
        self.remove = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
        for name in ("", "config", "tmp", "empty"):
            (self.path / name).mkdir(0o700)
        if config:
            past, copy = shutil.ignore_patterns("projects"), self.path / "config"
            shutil.copytree(config, copy, ignore=past, ignore_dangling_symlinks=True, dirs_exist_ok=True)


async def private_folder(options: Any, conversation: Conversation) -> Path:
    if "private" not in conversation.state:
        made = conversation.state["private"] = await run_in_thread(_PrivateFolder, options.env.get(_CONFIG))
        conversation.on_close(made.remove)
    return Path(conversation.state["private"].path)


def _in_cwd(options: Any, path: str | Path) -> Path:
    """The path from ``cwd`` if it is inside, and otherwise the absolute one."""
    whole, cwd = Path(options.cwd or "", path).resolve(), Path(options.cwd or "").resolve()
    return whole.relative_to(cwd) if options.cwd and whole.is_relative_to(cwd) else whole


def _route_left_behind(options: Any) -> str | None:
    """A variable by which the user's own settings choose a provider, if a trial would not have it."""
    reads_them = _CONFIG not in options.env and (options.setting_sources is None or "user" in options.setting_sources)
    if reads_them and not any(map((os.environ | options.env).get, _ROUTES)):
        with suppress(OSError, ValueError, LookupError, TypeError):
            settings = Path(os.environ.get(_CONFIG) or os.path.expanduser("~/.claude"), "settings.json")
            return next((name for name in json.loads(settings.read_bytes())["env"] if name in _ROUTES), None)
    return None
