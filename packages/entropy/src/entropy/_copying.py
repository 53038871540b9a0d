"""Copy a folder so that nothing in the copy leads back to it."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from entropy_core.log.schema import HEADER_START

# What a git worktree shares with its repository. Its HEAD and its index are its own.
_SHARED_BY_WORKTREES = ("config", "hooks", "info", "lfs", "objects", "packed-refs", "refs", "shallow")
_WORK_TREE_SETTING = re.compile(rb"^[ \t]*(?:worktree|bare)[ \t]*=.*\n?", re.MULTILINE | re.IGNORECASE)


class Entry(NamedTuple):
    """A file, a folder or a link in the copy."""

    path: Path  # from the top of the copy
    source: Path
    link: str | None = None


def entries(folder: Path) -> list[Entry]:
    """What a copy of this folder holds, each folder before its contents. Raises ``OSError`` if none can be made."""
    return list(_entries(folder, Path(), {folder: Path()}))


def copy_folder(folder: Path, copy: Path) -> None:
    found = entries(folder)
    for path, source, link in found:
        if link is not None:
            (copy / path).symlink_to(link)
        elif source.is_dir():
            (copy / path).mkdir(exist_ok=True)
        elif path.parent.name == ".git" and path.name in ("config", "config.worktree"):
            (copy / path).write_bytes(_WORK_TREE_SETTING.sub(b"", source.read_bytes()))
        else:
            shutil.copyfile(source, copy / path)
    for path, source, link in reversed(found):  # last, since a folder may be read-only
        if link is None:
            shutil.copystat(source, copy / path)


def remove_folder(folder: Path) -> None:
    """Remove a folder, also if some of those in it are read-only, or another thread is removing it too."""
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        raise OSError(f"{folder} could not be removed. Remove it yourself.")


def _entries(source: Path, path: Path, copied: dict[Path, Path]) -> Iterator[Entry]:
    """``copied`` has the place in the copy of each folder that links may point into."""
    if source.is_symlink():
        yield from _link_entries(source, path, copied)
    elif not os.access(source, os.R_OK):
        raise OSError(f"{source} cannot be read. Make it readable, or move it out")
    elif source.is_dir():
        if Path(tempfile.gettempdir()).resolve() == source:
            raise OSError(f"it holds {source}, where the copies go. Give a smaller folder, or set TMPDIR to another")
        yield Entry(path, source)
        for inner in sorted(source.iterdir()):
            if (path.name, inner.name) not in ((".git", "worktrees"), (".git", "commondir"), (".git", "gitdir")):
                yield from _entries(inner, path / inner.name, copied)
    elif source.name == ".git" and source.read_bytes().startswith(b"gitdir:"):
        yield from _repository_entries(source, path, copied)
    elif source.is_file() and not _is_run_log(source):  # nor a socket or a pipe
        yield Entry(path, source)


def _is_run_log(file: Path) -> bool:
    """A log would show a trial what the others did."""
    with file.open("rb") as opened:
        return opened.read(len(HEADER_START)) == HEADER_START


def _link_entries(link: Path, path: Path, copied: dict[Path, Path]) -> Iterator[Entry]:
    """A link within the folder points within the copy. One that leads out is replaced by a copy of its target."""
    target = Path(os.path.realpath(link))
    if folder := next((folder for folder in copied if target.is_relative_to(folder)), None):
        yield Entry(path, link, os.path.relpath(copied[folder] / target.relative_to(folder), path.parent))
    elif any(folder.is_relative_to(target) for folder in copied):
        raise OSError(f"{link} links to {target}, which holds the folder itself. Remove the link, or give that folder")
    elif target.is_file() and (link.parent.parent / "pyvenv.cfg").exists():  # Python finds its library by this link
        yield Entry(path, link, str(target))
    elif target.exists():
        yield from _entries(target, path, copied | {target: path})


def _repository_entries(pointer: Path, path: Path, copied: dict[Path, Path]) -> Iterator[Entry]:
    """A repository for the ``.git`` file of a worktree or a submodule, through which git would change another."""
    own = (pointer.parent / os.fsdecode(pointer.read_bytes().removeprefix(b"gitdir:").strip())).resolve()
    if not own.is_dir():
        raise OSError(f"{pointer} names {own}, which is gone. Run git worktree repair, or remove that file")
    yield from _entries(own, path, copied)
    if (own / "commondir").exists():
        shared = (own / os.fsdecode((own / "commondir").read_bytes().strip())).resolve()
        for name in _SHARED_BY_WORKTREES:
            if (shared / name).exists():
                yield from _entries(shared / name, path / name, copied)
