import pickle
import re
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from entropy import Case, Dataset, Suite, UsageError, close_to, contains, json_subset, matches


class Order(BaseModel):
    status: str = "refunded"
    total: float = 12.5


def test_contains_needs_every_text():
    assert contains("Oslo", "Norway")("Oslo is in Norway.") is True
    assert contains("Oslo", "Norway")("Oslo") is False


def test_case_matters_unless_it_is_ignored():
    assert not contains("strasse")("STRAßE") and contains("strasse", ignore_case=True)("STRAßE")
    assert not matches("oslo")("OSLO") and matches("oslo", ignore_case=True)("OSLO")


def test_contains_sees_through_spellings_that_look_the_same():
    assert contains("New York")("New\u202fYork") and contains("New\u00a0York")("New York")
    assert contains("caf\u00e9")("cafe\u0301")


def test_text_matchers_read_a_structure_as_json_and_no_answer_as_empty():
    assert contains('"status": "refunded"')(Order())
    assert not contains("None")(None) and not matches("None|null")(None)


def test_matches_searches_and_keeps_a_compiled_patterns_flags():
    assert matches(r"\d{5}")("It is 00501.") and not matches(r"^\d{5}$")("It is 00501.")
    assert matches(re.compile("a.b", re.DOTALL))("a\nb")


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        ("It is 42.", 42),
        ("42, yes, 42", 42),
        ("$1,234.50", 1234.5),
        ("1 234 567", 1234567),
        ("1\u202f234", 1234),
        ("1'234", 1234),
        ("1,00,000", 100000),
        ("$1{,}234$", 1234),
        ("-5 °C", -5),
        ("\u22125", -5),
        ("-$5", -5),
        ("about .5", 0.5),
        ("well...5", 5),
        ("6.02e23", 6.02e23),
        ("CO2 is at 420 ppm", 420),
        ("答案是42。", 42),
        ("２．５です", 2.5),
        ("12kg", 12),
        (0.1 + 0.2, 0.3),
        (np.float32(0.5), 0.5),
        (Decimal("2.50"), 2.5),
        (Order(), 12.5),
        ({"line 1": [100]}, 100),
    ],
)
def test_close_to_reads_the_number_as_a_person_would(answer, value):
    assert close_to(value)(answer)
    assert not close_to(value * 1.001)(answer)


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        ("1,234", 1),
        ("1,234", 234),
        ("-5", 5),
        ("420", 42),
        ("none", 0),
        ("", 0),
        (None, 0),
        (True, 1),
        (float("nan"), 0),
        (float("inf"), 0),
        ("1e9999", 1),
        (10**18 + 1, 10**18),
        ("1 and 2", 3),
    ],
)
def test_close_to_is_not_fooled(answer, value):
    assert close_to(value)(answer) is False


@pytest.mark.parametrize(
    ("value", "answers"),
    [
        (5e6, ["5 million", "It is 5 Million.", "**5** million", "a 5-million loss", "$5 \\text{ million}$", "5e6"]),
        (5e6, ["5M", "$5m", "€5 M", "5 M€", "5m USD", "$5MM", "5 mn", "5 Mio.", "5\u00a0millions", "5百万"]),
        (5e6, ["5 x 10^6", "5×10⁶", "5 * 10**6", "$5 \\times 10^{6}$"]),
        (5e3, ["5k", "5K", "5 k", "$5K.", "5 thousand", "5 grand"]),
        (5e9, ["5 bn", "5bn", "5B", "£5b", "5 billion"]),
        (5e5, ["5 hundred thousand", "5 lakh"]),
        (5e4, ["是5万人"]),
        (60, ["5 dozen"]),
        (-5e6, ["-5 million", "-$5m", "$-5M"]),
        (-5, ["minus 5", "It is negative $5."]),
        (5.5, ["5 and a half", "5-and-a-half", "5 hours and a half.", "5 1/2", "5 and 1/2", "5½", "5\\frac{1}{2}"]),
        (5.75, ["5 and three quarters"]),
        (5.5e6, ["5 and a half million"]),
        (-5.5, ["-5 1/2"]),
        (0.2, ["1/5", "1 / 5", "⅕", "\\frac{1}{5}", "1 fifth", "5^-1"]),
        (0.5, ["5/10", "5 tenths", "5 tenths of a mile"]),
        (5 / 3, ["5/3"]),
        (25, ["5^2", "5²", "5**2"]),
        (1e5, ["10^5", "10^{5}"]),
    ],
)
def test_an_amount_is_read_whole_and_none_of_its_digits_passes_for_it(value, answers):
    assert [answer for answer in answers if not close_to(value)(answer)] == []
    assert [answer for answer in answers for part in (5, 1) if close_to(part, which="any")(answer)] == []


@pytest.mark.parametrize(
    "answer",
    [
        *("5 km", "5kg", "5m", "5 K", "5 MB", "5mm", "5%", "5 km/h", "5 millimetres", "5 millionaires", "5 T-shirts"),
        *("5 grandchildren", "5 fifth graders", "5 quarters", "$5 to go", "5\nMillion thanks", "**5**", "7 minus 5"),
        *("On 1/2/2024 it was 5", "5 cats and a half-empty bowl"),
    ],
)
def test_a_unit_or_a_word_that_follows_is_no_scale(answer):
    assert close_to(5, which="last")(answer)


@pytest.mark.parametrize("answer", ["5π", "5\\pi", "√5", "\\sqrt{5}", "5√2", "5 million and a half"])
def test_a_formula_is_a_check_error(answer):
    with pytest.raises(UsageError, match="not a plain number"):
        close_to(5, which="first")(answer)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*"0129 /^-e.k$½²", "**", " million", " and a half", "x10^", "9999", " mıl", " thırds"]))
)
def test_no_amount_breaks_close_to(pieces):
    try:
        assert close_to(-0.7654321, which="any")("".join(pieces)) is False
    except UsageError as error:
        assert "not a plain number" in str(error)


def test_the_tolerance_includes_its_edge():
    assert close_to(1, 0.1)("1.1") and close_to(1, 0.1)(0.9) and not close_to(1, 0.1)("1.1001")
    assert close_to(-200, relative=0.05)("-210") and not close_to(-200, relative=0.05)("-211")


def test_several_numbers_are_not_guessed_between():
    with pytest.raises(UsageError, match="several numbers .6, 7, 42.*which="):
        close_to(42)("6 times 7 is 42")
    verdicts = {
        which: [close_to(n, which=which)("6-7 or 42") for n in (6, 7, 42)] for which in ("first", "last", "any")
    }
    assert verdicts == {"first": [True, False, False], "last": [False, False, True], "any": [True] * 3}


@pytest.mark.parametrize("answer", ["3,14", "0,500", "1.234,5", "1.2.3"])
def test_a_decimal_comma_is_not_guessed(answer):
    with pytest.raises(UsageError, match="decimal"):
        close_to(3, which="last")(answer)


def test_a_decimal_comma_is_read_when_named():
    assert close_to(1234.5, decimal=",")("Es sind 1.234,5 Euro.")
    assert close_to(1234.5, decimal=",")(1234.5)


@settings(derandomize=True, deadline=None)
@given(st.integers(-(10**15), 10**15), st.sampled_from(["", ",", " "]))
def test_any_amount_is_read_to_the_cent(cents, grouping):
    amount = Decimal(cents).scaleb(-2)
    answer = f"The total is {amount:,f}.".replace(",", grouping)
    assert close_to(amount)(answer)
    assert not close_to(amount + 1)(answer)


@pytest.mark.parametrize(
    "answer",
    [
        Order(),
        {"status": "refunded", "more": 1},
        '{"status": "refunded"}',
        'Here:\n```json\n{"status": "refunded"}\n```',
    ],
)
def test_json_subset_takes_structures_and_json_text(answer):
    assert json_subset({"status": "refunded"})(answer)
    assert not json_subset({"status": "open"})(answer)


@pytest.mark.parametrize(
    ("subset", "answer", "reason"),
    [
        ({"a": {"b": 1}}, {"a": {"b": 2}}, "expected 1 at $.a.b, got 2"),
        ({"a": None}, {}, "expected the key 'a' at $, got {}"),
        ({"a": 1}, {"a": True}, "expected 1 at $.a, got true"),
        ({"a": 1}, {"a": "1"}, "expected 1 at $.a, got '1'"),
        ({"a": [1]}, {"a": [1, 2]}, "expected [1] at $.a, got [1, 2]"),
        ([{"a": 1}], [{"a": 2, "b": 1}], "expected 1 at $[0].a, got 2"),
        ({}, "no", "expected JSON, got 'no'"),
        ({"a": 1}, "[" * 100_000, "expected JSON"),
    ],
    ids=range(8),
)
def test_json_subset_says_where_the_answer_differs(subset, answer, reason):
    assert json_subset(subset).mismatch(answer).startswith(reason)


@pytest.mark.parametrize(
    "make",
    [
        lambda: contains(),
        lambda: contains(""),
        lambda: contains(["a"]),
        lambda: matches(""),
        lambda: matches("("),
        lambda: matches("\bword\b"),
        lambda: close_to("1"),
        lambda: close_to(float("nan")),
        lambda: close_to(1, -1),
        lambda: close_to(1, which="all"),
        lambda: close_to(1, decimal=";"),
        lambda: json_subset('{"a": 1}'),
    ],
)
def test_a_matcher_that_cannot_work_is_refused(make):
    with pytest.raises(UsageError):
        make()


def test_a_matchers_repr_is_all_of_it_and_survives_pickling():
    long = "a" * 300
    matchers = [contains("a"), contains("a", ignore_case=True), contains("a", "b"), json_subset({"a": 1})]
    matchers += [matches(long + "b"), matches(long + "c"), matches(long + "b", ignore_case=True)]
    matchers += [
        close_to(1),
        close_to(1, 1),
        close_to(1, relative=1),
        close_to(1, which="any"),
        close_to(1, decimal=","),
    ]
    assert len(set(map(repr, matchers))) == len(matchers)
    assert list(map(repr, pickle.loads(pickle.dumps(matchers)))) == list(map(repr, matchers))
    assert repr(json_subset({"a": 1, "b": 2})) == repr(json_subset({"b": 2, "a": 1}))
    assert repr(close_to(1.0)) == repr(close_to(1))


def test_a_trial_keeps_the_matchers_reason():
    cases = [
        Case("Bergen", check=contains("Oslo")),
        Case("41", check=close_to(42, 0.5)),
        Case("1 or 2", check=close_to(1)),
    ]
    first, second, third = Suite().run(lambda text: text, Dataset(cases), trials=1).trials
    assert (first.status, first.reason) == ("failed", "expected 'Oslo' in 'Bergen'")
    assert (second.status, second.reason) == ("failed", "expected 42 ± 0.5, got 41")
    assert third.status == "check_error"
