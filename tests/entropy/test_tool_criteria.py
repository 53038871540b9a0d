"""Which calls expected_tools and forbidden_tools take for the ones that they name."""

from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from entropy import Case, Suite, ToolCall, Turn, UsageError, record


@dataclass
class Order:
    id: int
    why: str


def statuses(tool, call):
    """The trial's status if the tool is expected, and if it is forbidden."""
    cases = [Case("q", expected_tools=[tool]), Case("q", forbidden_tools=[tool])]
    return tuple(trial.status for trial in Suite().run(lambda _: record(call), cases, trials=1).trials)


SAME, NEAR, OTHER = ("passed", "failed"), ("failed", "failed"), ("failed", "passed")


@pytest.mark.parametrize(
    ("named", "called", "match"),
    [
        (" refund ", "refund", SAME),
        (("refund\u00a0\n", {}), "refund", SAME),
        ("Refund", "refund", NEAR),
        ("refund", "REFUND", NEAR),
        ("refund()", "refund", NEAR),
        ("\u200brefund", "refund", NEAR),
        ("Issue refund", "issue_refund", NEAR),
        ("issue-refund", "issueRefund", NEAR),
        ("refund", "mcp__shop__refund", NEAR),
        ("shop.refund", "mcp__shop__refund", NEAR),
        ("refund", "shop.refund", NEAR),
        ("refund", "shop/Refund", NEAR),
        ("refund", "refund.status", OTHER),
        ("refund", "check_refund", OTHER),
        ("shop.refund", "bank.refund", OTHER),
        ("refund", "refund_status", OTHER),
        ("+", "-", OTHER),
    ],
)
def test_a_name_that_nearly_matches_passes_neither_criterion(named, called, match):
    assert statuses(named, ToolCall(called, {})) == match


@pytest.mark.parametrize(
    ("named", "sent", "match"),
    [
        ({"id": 7}, {"id": 7, "why": "late"}, SAME),
        ({"id": 7}, Order(7, "late"), SAME),
        ({"id": 7}, '{"id": 7, "why": "late"}', SAME),
        ({"by": {"id": 7}}, {"by": {"id": 7, "name": "Ann"}, "why": "late"}, SAME),
        ([{"id": 7}], [Order(7, "late")], SAME),
        ([{"id": 7}], [{"id": 7, "why": "late"}], SAME),
        ({}, {}, SAME),
        ({"id": 7}, {"id": "7", "why": "late"}, NEAR),
        ({"ID": 7}, {"id": 7}, NEAR),
        ([7], [8, 7], NEAR),
        ([7, 8], [8, 7], NEAR),
        (7, [8, 7], NEAR),
        (7, {8, 7}, NEAR),
        ({"id": 7}, [{"id": 8}, {"id": 7, "why": "late"}], NEAR),
        ({"id": 7}, {"id": 8, "why": "late"}, OTHER),
        ({"id": 7, "why": "late"}, {"id": 7}, OTHER),
        ({"id": 7, "why": "late"}, [{"id": 7}, {"id": 8, "why": "late"}], OTHER),
        ({"id": 1}, {"id": True, "why": "late"}, OTHER),
        ({"id": None}, {"why": "late"}, OTHER),
        ([7, 9], [8, 7], OTHER),
        ({}, {"id": 7}, OTHER),
        ([], [7], OTHER),
    ],
    ids=repr,
)
def test_arguments_match_at_every_depth(named, sent, match):
    assert statuses(("refund", {"order": named}), ToolCall("refund", {"order": sent, "note": ""})) == match


def with_more_keys(value):
    if isinstance(value, dict) and value:
        return {key: with_more_keys(item) for key, item in value.items()} | {"more": 1}
    return list(map(with_more_keys, value)) if isinstance(value, list) else value


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.text("a[1"),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from("abc"), inner),
        max_leaves=6,
    )
)
def test_more_keys_never_hide_a_call(value):
    assert statuses(("refund", {"order": value}), ToolCall("refund", with_more_keys({"order": value}))) == SAME


@pytest.mark.parametrize("keyword", ["expected_tools", "forbidden_tools"])
@pytest.mark.parametrize("tools", ["", [" "], ["refund", ""], [("\t", {"id": 7})]], ids=repr)
@pytest.mark.parametrize("kind", [Case, Turn])
def test_a_blank_name_is_refused(kind, keyword, tools):
    with pytest.raises(UsageError, match=f"{keyword}= has a blank name"):
        kind("q", **{keyword: tools})


@pytest.mark.parametrize("name", ["refund, delete", "refund|delete", "delete_*", "refund(order=7)"])
def test_a_forbidden_name_that_no_call_would_have_is_refused(name):
    with pytest.raises(UsageError, match="List each tool by its name alone"):
        Case("q", forbidden_tools=name)


def test_the_digest_of_tool_criteria_is_the_one_in_stored_logs():
    case = Case("q", expected_tools=["Find", ("refund", {"order": {"id": 7}})], forbidden_tools=["Delete all"])
    (info,) = Suite().run(lambda _: record(ToolCall("Find", {})), [case], trials=1).case_info.values()
    assert info.criteria_fingerprint == "224370efe67adbfd30f9"
