"""Read a judge's reply. Nothing is guessed: a reply that could be read two ways is an error."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any

from entropy_core.errors import AdapterError
from entropy_core.grading.embedded import json_in
from entropy_core.grading.reasoning import without_reasoning
from entropy_core.records.run import AgentRun
from entropy_core.text.values import as_text, brief, plain

_WORDS = {"yes": True, "pass": True, "true": True, "no": False, "fail": False, "false": False}
_MARKS = r"[\s*_`#]*"
_NOUNS = "verdict|answer|decision|judge?ment|conclusion|result|score|rating"
_LABEL = rf"(?:(?:my\s+)?(?P<final>final\s+)?(?:{_NOUNS}){_MARKS}:)?"
_VERDICT = re.compile(rf"{_MARKS}+{_LABEL}{_MARKS}+(?P<value>[a-z]+)[\s*_`.!]*", re.IGNORECASE)
_RATING = re.compile(rf"{_MARKS}+{_LABEL}{_MARKS}+(?P<value>\d\d?(?:\.\d+)?)(?: ?/ ?10)?[\s*_`.!]*", re.IGNORECASE)
_IN_PROSE = re.compile(
    r"\b(YES|NO|PASS|FAIL)\b|(?i:(?:verdict|final answer)(?: is|\W?:)[\s*_`\"']*(yes|no|pass|fail|true|false)\b)"
)
_OPENS_WITH_NO = re.compile(rf"{_MARKS}+{_LABEL}{_MARKS}+(?:no|fail|false)[*_` ]*(?:[,.:;!(—–]|- )", re.IGNORECASE)
_RATED_IN_PROSE = re.compile(
    rf"(?:\b(?:score|rating)\W?(?: is| of|:)|\brate (?:it|this)(?: an?)?|\A(?!{_MARKS}\d[.)] )){_MARKS}+"
    r"(\d\d?(?:\.\d+)?)\b(?! [a-z])|\b(\d\d?(?:\.\d+)?)(?: ?/ ?| out of )10\b",
    re.IGNORECASE,
)


def read_verdict(run: AgentRun, shown: str) -> bool:
    """The YES or NO that stands alone on the reply's first or last line, or under the key "verdict".

    ``shown`` is the text that the judge was given to judge, from which it may quote a verdict.
    """
    reply = _reply(run, "verdict", shown)
    first, *rest = reply.splitlines() or [""]
    lines = [_VERDICT.fullmatch(line) for line in (first, *rest)]
    said = [_WORDS.get(line["value"].lower()) if line else None for line in lines]
    if rest and ":" in first and _repeats(first, shown):
        said[0] = None
    if _ends_in_a_quotation(reply, shown):
        said[-1] = None
    if said[-1] is False and lines[-1] and lines[-1]["final"]:
        return False
    verdicts = set(said) - {None}
    if True in verdicts:
        verdicts |= {_WORDS.get(as_text(value).lower(), True) for value in _in_json(reply, "verdict")}
    if said[-1] and _OPENS_WITH_NO.match(reply):
        verdicts.add(False)
    # It went on after its verdict, and may have changed its mind; or its YES may not be its own.
    if said[-1] is None or (said[-1] and _ends_in_doubt(reply, shown)):
        verdicts |= {_WORDS[(found[1] or found[2]).lower()] for found in _IN_PROSE.finditer(reply)}
    if len(verdicts) != 1 or (said[0] is None and said[-1] is None):
        raise _unread(run, "one YES or NO")
    return True in verdicts


def read_rating(run: AgentRun, shown: str) -> float:
    """The number from 0 to 10 that stands alone on the reply's last line, or under the key "score"."""
    reply = _reply(run, "score", shown)
    *earlier, last = map(_RATING.fullmatch, reply.splitlines() or [""])
    if last and not _ends_in_a_quotation(reply, shown):
        others = [line["value"] for line in earlier if line]
        others += [value for value in _in_json(reply, "score") if isinstance(value, int | float)]
        if _ends_in_doubt(reply, shown):
            others += [found[1] or found[2] for found in _RATED_IN_PROSE.finditer(reply)]
        rating = float(last["value"])
        if rating <= 10 and all(float(other) == rating for other in others):
            return rating
    raise _unread(run, "one number from 0 to 10")


def _unread(run: AgentRun, wanted: str) -> AdapterError:
    return AdapterError(
        f"The judge must end with {wanted} of its own on a line alone, and said {brief(run.output)}", run
    )


def _ending(reply: str) -> tuple[str, str]:
    """The reply's last line without its marks, and the text before it."""
    before, _, last = reply.rpartition("\n")
    return before.strip(), last.strip(" \t*_`#.!")


def _ends_in_a_quotation(reply: str, shown: str) -> bool:
    """Whether the last line is in the judged text too, and has a label or a lead-in.

    A bare YES after a whole sentence is what the judge was asked for, whatever the answer says.
    """
    before, last = _ending(reply)
    return bool(before) and _repeats(last, shown) and (":" in last or not before.rstrip("*_`\"')").endswith((".", "!")))


def _ends_in_doubt(reply: str, shown: str) -> bool:
    """Whether the last line may be a quotation, so that it counts only if nothing else in the reply differs."""
    before, last = _ending(reply)
    return before.rstrip("*_`\n").endswith(":") or _repeats(last, shown)


def _repeats(line: str, shown: str) -> bool:
    """Whether the judged text has this line: anywhere if it has a label, and otherwise as a line of its own."""
    if ":" in line:
        return _letters(line) in _letters(shown)
    return _letters(line) in map(_letters, shown.splitlines())


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()


def _in_json(text: str, key: str) -> list[Any]:
    return [value[key] for value in json_in(text) if isinstance(value, dict) and key in value]


def _reply(run: AgentRun, key: str, shown: str) -> str:
    """The reply's text without its reasoning, or the value under ``key`` if it is a structure or ends in one."""
    if run.error is not None:
        raise AdapterError(f"The judge failed: {run.error}", run)
    reply: Any = without_reasoning(plain(run.output))
    if isinstance(reply, str):
        if reply.count("<think>") > reply.count("</think>"):
            return ""  # it was cut off while it reasoned
        # JSON that is followed by more text may be a quotation of the answer that is being judged.
        if reply.rstrip("` \n").endswith("}") and len(found := json_in(reply[max(reply.find("{"), 0) :])) == 1:
            before = reply[: reply.find("{")].rstrip().removesuffix("```json").strip("` \n")
            if isinstance(found[0], dict) and key in found[0] and _is_own(found[0], key, before, shown):
                reply = found[0]
        else:
            with suppress(ValueError, RecursionError):
                reply = json.loads(reply)
    return as_text(reply.get(key) if isinstance(reply, dict) else reply).strip()


def _is_own(data: dict[str, Any], key: str, before: str, shown: str) -> bool:
    """Whether the JSON that ends a reply is its verdict: the text before gives none, and does not quote it."""
    if not before:
        return True
    if _letters(f"{key} {as_text(data[key])}") in _letters(shown):
        return False
    if key == "score":
        return not (_RATED_IN_PROSE.search(before) or any(map(_RATING.fullmatch, before.splitlines())))
    alone = (found["value"].lower() for found in map(_VERDICT.fullmatch, before.splitlines()) if found)
    return not (_IN_PROSE.search(before) or _OPENS_WITH_NO.match(before) or _WORDS.keys() & alone)
