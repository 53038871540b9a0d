"""Every example in the manual runs, and every link leads somewhere. test_install.py runs those of the adapters."""

import re
import shutil
import sys

import pytest

import entropy
from forks import FORK, ROOT
from processes import run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def name(path):
    return path.relative_to(ROOT).as_posix()


def in_this_fork(path):
    return path.stem.startswith(("crewai", "autogen")) == (FORK == "crew")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page) and in_this_fork(page)], ids=name)
def test_a_pages_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
    inline = []
    for block in blocks(page):
        first, _, rest = block.partition("\n")
        if first.startswith("# docs/examples/"):
            assert (ROOT / first[2:]).read_text(encoding="utf-8").strip() == rest.strip()
        else:
            inline.append(block)
    (tmp_path / "page.py").write_text("\n".join(inline), encoding="utf-8")
    run(sys.executable, "page.py", cwd=tmp_path)


ADAPTER_EXAMPLES = {f"{page.stem.replace('-', '_')}_example" for page in ROOT.glob("docs/adapters/*.md")}
SCRIPTS = [path for path in sorted(ROOT.glob("docs/examples/*.py")) if path.stem not in ADAPTER_EXAMPLES]


@pytest.mark.parametrize("script", list(filter(in_this_fork, SCRIPTS)), ids=name)
def test_an_example_script_runs(script, tmp_path):
    run(sys.executable, script, cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_pages_that_messages_name_exist():
    sources = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("packages/*/src/**/*.py"))
    named = set(re.findall(r"docs/[\w/-]+\.md", sources))
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_every_public_name_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [public for public in entropy.__all__ if not re.search(rf"\b{public}\b", manual)] == []
