"""A report that fits a pull-request comment."""

import re
from collections.abc import Iterator, Sequence

from entropy import Results, Verdict

from ._changes import Changes, Table
from ._story import Story
from ._text import count, dollars, duration, label, percent, span, tokens

_MOST_ROWS = 15
# A word that no renderer makes anything of. `www.a.b`, `GH-1` and `:smile:` are not among them.
_HARMLESS = re.compile(r"(?!GH-)[(\"']?(?:[+−-]?\d[\d.,/–%]*|[^\W_]+(?:['-][^\W_]+)*|→)[)\"']*[.,;:]?", re.IGNORECASE)


def to_markdown(results: Results, *, baseline: Results | None = None, verdict: Verdict | None = None) -> str:
    """The verdict, the headline figures and the worst cases, in GitHub's Markdown."""
    return "\n\n".join(_blocks(Story(results, baseline, verdict))) + "\n"


def _code(text: str) -> str:
    """A code span is the one place where text cannot be markup, a link or a mention."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    pad = " " * ("`" in text)
    return f"{fence}{pad}{text}{pad}{fence}" if text.strip() else ""


def _prose(text: str) -> str:
    """Our own sentence, which may quote a user's text."""
    return " ".join(word if _HARMLESS.fullmatch(word) else _code(word) for word in text.split())


def _table(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    rows = [[_code(cell) if at in table.names else cell for at, cell in enumerate(row)] for row in table.rows]
    lines = [line(table.heads), "|---" * len(table.heads) + "|", *map(line, rows)]
    return "\n".join(lines) + f"\n\n… and {table.left_out:,} more." * (table.left_out > 0)


def _bullets(notes: Sequence[str]) -> list[str]:
    return ["\n".join(f"- {_prose(note)}" for note in notes)] if notes else []


def _blocks(story: Story) -> Iterator[str]:
    results = story.results
    yield f"## EntroPy report{f': {_code(label(results.agent_name, 100))}' * bool(results.agent_name)}"
    if story.incomplete:
        yield f"**Incomplete run.** {_prose(story.incomplete)}"
    if story.verdict is not None:
        yield f"**Gate {story.verdict.status.upper()}:** {_prose(story.line(story.verdict.reason, 1500))}"
    changes = story.comparison and Changes(story.comparison, _MOST_ROWS)
    if changes:
        yield f"**{changes.title}.** {changes.lead}"
    if not results.trials:
        yield "No trials."
        yield from _bullets(story.notes)
        return
    yield "\n".join(f"- {line}" for line in _headline(story))
    worst = [case for case in story.cases if case.remark]
    rows = [
        (label(case.id, 60), f"{case.passed:,}/{len(case.trials):,}", case.kind, story.line(case.remark, 200))
        for case in worst[:_MOST_ROWS]
    ]
    if rows:
        yield _table(Table(("Case", "Passed", "Kind", "What happens"), rows, (0, 3), len(worst) - len(rows)))
    if story.divergences:
        yield "A step that goes with failing is an association, not a cause. An unconfirmed one may be chance."
    yield from _bullets(story.notes)
    if changes:
        yield "### Against the baseline"
        yield from map(_table, changes.tables)
        yield from _bullets(changes.notes)


def _headline(story: Story) -> Iterator[str]:
    results = story.results
    yield (
        f"**{story.success_title} {percent(results['success_rate'])}** "
        f"(95% CI {span(results['success_rate_ci'])}): {story.outcomes}"
    )
    if sum(bool(case.trials) for case in story.cases) > 1:
        yield f"On new cases like these: {span(results['success_rate_ci_new_cases'])}"
    if (k := min(5, story.fewest_trials)) > 1:
        yield f"All of {k} tries pass (pass^{k}): {percent(results.pass_hat_k(k))}"
    bits = story.entropy()
    yield f"Entropy {bits}{' bits' * (bits != 'unknown')}; {count(len(story.cases), 'case')}: {story.spread}"
    yield (
        f"Tokens in {tokens(results['input_tokens'])}, out {tokens(results['output_tokens'])}; "
        f"cost {dollars(results['cost'])}; "
        f"latency p50 {duration(results['latency_p50_ms'])}, p95 {duration(results['latency_p95_ms'])}"
    )
