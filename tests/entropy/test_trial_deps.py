import threading
from dataclasses import dataclass, field
from typing import Any

import pytest
from pydantic import BaseModel

from entropy import TrialDeps, UsageError
from entropy._fingerprints.fingerprint import fingerprint


@dataclass(frozen=True)
class Shop:
    user: str = "ann"
    cart: list = field(default_factory=list)
    lock: Any = None
    api_key: str = ""
    url: str = "http://127.0.0.1:1"


class Profile(BaseModel):
    user: str = "ann"
    cart: list = []
    lock: Any = None


@pytest.mark.parametrize("kind", [Shop, Profile])
async def test_one_field_that_cannot_be_copied_leaves_the_others_private(kind):
    original, warnings = kind(lock=threading.Lock()), []
    made = await TrialDeps("deps", original).make({"user": "bo"}, warnings.append)
    made.cart.append("tea")
    assert (made.user, made.lock, original.user, original.cart) == ("bo", original.lock, "ann", [])
    assert [warning.split(",")[0] for warning in warnings] == ["deps.lock holds a lock"]


async def test_the_context_replaces_the_object_or_sets_its_fields():
    deps = TrialDeps("deps", {"user": "ann", "tier": 1})
    assert await deps.make({"tier": 2}, pytest.fail) == {"user": "ann", "tier": 2}
    assert await deps.make({"deps": Shop("bo")}, pytest.fail) == Shop("bo")
    assert await TrialDeps("deps").make({"user": "cy"}, pytest.fail, Shop) == Shop("cy")
    assert await TrialDeps("deps").make({}, pytest.fail, Shop) is None


async def test_a_factory_may_be_async():
    async def factory():
        return Shop("bo")

    assert await TrialDeps("deps", factory=factory).make({"cart": [1]}, pytest.fail) == Shop("bo", [1])


async def test_a_key_that_is_no_field_is_refused():
    with pytest.raises(UsageError, match="has usr, but deps is a Shop .*found: user, cart"):
        await TrialDeps("deps", Shop()).make({"usr": "bo"}, pytest.fail)
    with pytest.raises(UsageError, match="does not make the agent's deps.*usr"):
        await TrialDeps("deps").make({"usr": "bo"}, pytest.fail, Shop)


def test_a_value_and_a_factory_are_refused_together():
    with pytest.raises(UsageError, match="deps= or deps_factory="):
        TrialDeps("deps", Shop(), Shop)


def test_the_fingerprint_follows_settings_but_not_keys_or_urls():
    def digest(value):
        return fingerprint(TrialDeps("deps", value).fingerprint())

    assert digest(Shop()) == digest(Shop(api_key="other", url="http://127.0.0.1:2")) != digest(Shop("bo"))
    assert digest({"limit": 1}) != digest({"limit": 2})
