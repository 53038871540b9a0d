"""Tokens and cost are what each provider would bill."""

import pytest

from entropy import Price, Suite
from provider_replies import DONE, asking, candidate, completion, message, one_trial, replying, response

pytestmark = pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")
HAIKU, OPUS, FABLE = "claude-haiku-4-5", "claude-opus-4-8", "claude-fable-5"
PRICES = {HAIKU: Price(1, 5), OPUS: Price(5, 25), FABLE: Price(10, 50)}  # as in the list


def spent(api, reply, model=None, prices=None):
    with replying(reply) as server:
        trial = one_trial(asking(api, server, isinstance(reply, list), model), Suite(prices=prices))
    return trial.input_tokens, trial.output_tokens, trial.cost and round(trial.cost, 8)


def used(read, wrote, kind=None, model=None, **more):
    return {"type": kind, "model": model, "input_tokens": read, "output_tokens": wrote, **more}


@pytest.mark.parametrize("prices", [None, PRICES], ids=["listed", "given"])
@pytest.mark.parametrize(
    ("extra", "totals"),
    [
        (used(20_000, 1600, "advisor_message", OPUS), (40_000, 2100, 0.1625)),
        (used(20_000, 1600, "compaction"), (40_000, 2100, 0.0505)),
    ],
)
def test_an_advisor_and_a_compaction_are_added_at_their_own_prices(extra, totals, prices):
    usage = used(20_000, 500, iterations=[used(20_000, 500, "message", HAIKU), extra])
    assert spent("anthropic", message(usage=usage, stream=bool(prices)), prices=prices) == totals


@pytest.mark.parametrize("prices", [None, PRICES], ids=["listed", "given"])
@pytest.mark.parametrize(
    ("category", "wrote", "totals"),
    [("cyber", 0, (20_000, 500, 0.1125)), ("bio", 0, (40_000, 500, 0.3125)), ("cyber", 100, (40_000, 600, 0.3175))],
)
def test_a_fallback_is_priced_as_the_model_that_answered_with_the_refusals_that_are_billed(
    category, wrote, totals, prices
):
    trigger = {"type": "refusal", "category": category}
    block = {"type": "fallback", "from": {"model": FABLE}, "to": {"model": OPUS}, "trigger": trigger}
    tries = [used(20_000, wrote, "message", FABLE), used(20_000, 500, "fallback_message", OPUS)]
    reply = message(block, model=FABLE, usage=used(20_000, 500, iterations=tries), stream=True)
    assert spent("anthropic", reply, FABLE, prices) == totals


@pytest.mark.parametrize(("category", "cost"), [("cyber", 0), ("bio", 0.2)])
def test_a_refusal_before_any_output_is_billed_only_in_some_categories(category, cost):
    stop = {"stop_reason": "refusal", "stop_details": {"type": "refusal", "category": category}}
    assert spent("anthropic", message(model=FABLE, usage=used(20_000, 0), **stop), FABLE) == (20_000, 0, cost)


REASONED = {"completion_tokens_details": {"reasoning_tokens": 2000}}
WRITTEN = {"cached_tokens": 0, "cache_creation_tokens": 100_000}
FOR_AN_HOUR = WRITTEN | {"cache_creation_token_details": {"ephemeral_1h_input_tokens": 100_000}}


@pytest.mark.parametrize(
    ("model", "counts", "more", "totals"),
    [
        ("gemini-2.5-flash", (100, 50, 2150), {}, (100, 2050, 0.005155)),
        ("grok-4", (100, 50, 2150), REASONED, (100, 2050, 0.03105)),
        ("gpt-5", (100, 2050, 2150), REASONED, (100, 2050, 0.020625)),
        ("claude-sonnet-4-5", (100_000, 0, 100_000), {"prompt_tokens_details": WRITTEN}, (100_000, 0, 0.375)),
        ("claude-sonnet-4-5", (100_000, 0, 100_000), {"prompt_tokens_details": FOR_AN_HOUR}, (100_000, 0, 0.6)),
        ("claude-sonnet-4-5", (1000, 0, 101_000), {"cache_read_input_tokens": 100_000}, (101_000, 0, 0.033)),
    ],
)
def test_the_chat_apis_reasoning_and_cache_count_wherever_a_host_puts_them(model, counts, more, totals):
    usage = dict(zip(("prompt_tokens", "completion_tokens", "total_tokens"), counts, strict=True)) | more
    assert spent("chat", completion(model=model, usage=usage), model) == totals


@pytest.mark.parametrize(("model", "cost"), [("gemini-2.5-flash", 0.00055 + 0.035), ("gemini-3-pro-preview", 0.0312)])
def test_geminis_search_is_paid_for_by_the_prompt_or_by_the_query(model, cost):
    reply = candidate({"text": "ok"}, model=model, groundingMetadata={"webSearchQueries": ["a", "b"]}, stream=True)
    assert spent("gemini", reply) == (1000, 100, pytest.approx(cost))


def test_openais_own_count_of_billed_searches_wins():
    searches = [{"type": "web_search_call", "id": id, "action": {"type": "search"}} for id in "abc"]
    reply = response(*searches, DONE, tool_usage={"web_search": {"num_requests": 1}})
    assert spent("responses", reply) == (1000, 100, 0.01225)


def test_a_hosted_tool_whose_charge_no_reply_shows_makes_the_cost_unknown():
    reply = response({"type": "image_generation_call", "id": "i", "status": "completed", "result": "QQ=="}, DONE)
    assert spent("responses", reply) == (1000, 100, None)


def test_a_search_that_the_list_has_no_price_for_is_not_taken_as_free():
    cited = {"annotations": [{"type": "url_citation", "url_citation": {"url": "https://example.com"}}]}
    assert spent("chat", completion(cited, model="gpt-4o-search-preview")) == (1000, 100, None)
    assert spent("chat", completion(model="gpt-4o-search-preview")) == (1000, 100, 0.0035)
