import inspect
import pickle
from importlib import import_module
from importlib.util import find_spec

import pytest

import entropy
from entropy._extras import FRAMEWORKS


@pytest.mark.parametrize("extra", FRAMEWORKS)
def test_a_helper_shows_its_adapters_keywords_or_names_the_extra(extra):
    helper, module = getattr(entropy, FRAMEWORKS[extra].helper), "entropy_" + extra.replace("-", "_")
    assert pickle.loads(pickle.dumps(helper)) is helper
    if find_spec(module):  # each environment lacks the adapters of the other
        adapter_class = getattr(import_module(module), FRAMEWORKS[extra].adapter_class)
        assert (inspect.signature(helper), helper.__doc__) == (inspect.signature(adapter_class), adapter_class.__doc__)
        assert extra in entropy.list_adapters()
    else:
        with pytest.raises(entropy.AdapterNotInstalled, match=rf"entropy\[{extra}\]"):
            helper("agent", name="bot")
