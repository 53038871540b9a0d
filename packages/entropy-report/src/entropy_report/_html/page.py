"""Put the page together."""

import base64
import hashlib
import html
from functools import cache
from importlib.resources import files
from math import ceil
from typing import TYPE_CHECKING, NamedTuple

import entropy
from entropy import Results, Verdict

from .. import _text
from .._changes import Changes
from .._story import KINDS, Story
from .payload import STATUSES, Payload

if TYPE_CHECKING:
    from jinja2 import Template

# Each may be passed by one trace, which is at most 1.3 MB. A notebook's file keeps every output, so it gets less.
_PAGE_BYTES = 8_000_000
_NOTEBOOK_BYTES = 1_000_000
_MOST_K = 50
_SCRIPTS = ("base.js", "timeline.js", "tree.js", "cases.js")


def to_html(results: Results, *, baseline: Results | None = None, verdict: Verdict | None = None) -> str:
    """The report as one page, which loads nothing from anywhere."""
    return _render(Story(results, baseline, verdict), _PAGE_BYTES)


def notebook_frame(results: Results) -> str:
    """The page in a frame, which shares no styles, ids or origin with the notebook or with another report."""
    page = _render(Story(results, None, None), _NOTEBOOK_BYTES)
    return (
        '<iframe title="EntroPy report" sandbox="allow-scripts" '
        f'style="width:100%;height:720px;border:1px solid #8884;border-radius:8px" srcdoc="{html.escape(page)}">'
        "</iframe>"
    )


class _Point(NamedTuple):
    k: int
    x: float  # in percent of the chart's width
    all: float
    any: float
    labelled: bool


def _curve(story: Story) -> list[_Point]:
    results, most = story.results, min(story.fewest_trials, _MOST_K)
    every = 1 if most <= 10 else 5 * ceil(most / 30)
    return [
        _Point(k, 100 * (k - 0.5) / most, results.pass_hat_k(k), results.pass_at_k(k), k == 1 or k % every == 0)
        for k in range(1, most + 1)
    ]


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


@cache
def _template() -> "Template":
    from jinja2 import Environment, StrictUndefined

    script = '"use strict";\n' + "\n".join(map(_asset, _SCRIPTS))
    shared = {
        name: getattr(_text, name) for name in ("count", "dollars", "duration", "label", "percent", "span", "tokens")
    }
    shared |= {
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "style": _asset("report.css"),
        "kinds": KINDS,
        "statuses": STATUSES,
        "version": entropy.__version__,
    }
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(_asset("page.jinja"), globals=shared)


def _render(story: Story, budget: int) -> str:
    return _template().render(
        story=story,
        results=story.results,
        changes=story.comparison and Changes(story.comparison, 20),
        payload=Payload(story, budget),
        curve=_curve(story),
    )
