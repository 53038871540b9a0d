import pytest

from pytest_runs import run

pytest_plugins = ["pytester"]

FIXTURES = """
        log = []

        @pytest.fixture(scope="module")
        def wide():
            log.append("wide up")
            yield
            log.append("wide down")
"""


def test_function_fixtures_are_fresh_in_each_trial_and_wider_ones_are_kept(pytester):
    source = """
        @pytest.fixture
        def basket(wide):
            log.append("up")
            yield []
            log.append("down")

        @pytest.mark.entropy(min_success=0.5)
        def test_agent(basket, tmp_path, monkeypatch, capsys, caplog):
            assert not (basket or list(tmp_path.iterdir()) or hasattr(time, "mark") or capsys.readouterr().out)
            basket.append(1)
            (tmp_path / "file").touch()
            monkeypatch.setattr(time, "mark", 1, raising=False)
            print("noise")

        def test_after(wide):
            log.append("after")
    """
    result = run(pytester, FIXTURES + source)
    result.assert_outcomes(passed=2)
    trials = result.figures[0]["entropy.total"]
    assert result.figures[0]["entropy.passed"] == trials > 1
    assert result.module.log == ["wide up", *["up", "down"] * trials, "after", "wide down"]


@pytest.mark.parametrize("body", ["assert len(log) < 3; yield", "yield; assert len(log) < 3"])
def test_a_fixtures_error_is_an_error_of_the_test_and_no_failed_trial(pytester, body):
    source = f"""
        @pytest.fixture
        def database(wide):
            {body}

        @pytest.mark.entropy
        def test_agent(database):
            log.append("trial")
    """
    result = run(pytester, FIXTURES + source)
    result.assert_outcomes(errors=1)
    assert "Stopped with no verdict when 2/2 trials had passed: a fixture" in result.text
    assert result.module.log == ["wide up", "trial", "trial", "wide down"]
    assert result.figures == [{}]


def test_a_providers_fault_in_a_fixture_is_retried_and_then_counted_as_the_providers(pytester):
    source = """
        import openai
        from entropy_testing import Fault, ModelServer

        @pytest.fixture
        def answer():
            with ModelServer(script=lambda _: Fault(429, {"x-should-retry": "false", "retry-after": "0"})) as server:
                openai.OpenAI(base_url=server.url + "/v1", api_key="dummy").responses.create(model="m", input="hi")

        @pytest.mark.entropy
        def test_agent(answer): pass
    """
    result = run(pytester, source)
    result.assert_outcomes(failed=1)
    assert (result.figures[0]["entropy.provider_errors"], result.figures[0]["entropy.retries"]) == (3, 6)


def test_each_parameter_has_its_own_gate_and_markers_add_up(pytester):
    source = """
        pytestmark = pytest.mark.entropy(trials=9, min_success=0.99)

        @pytest.mark.entropy(min_success=0.5)
        @pytest.mark.parametrize("right", [True, False])
        def test_agent(right):
            assert right

        def test_strict(): pass
    """
    result = run(pytester, source)
    assert [figures["entropy.verdict"] for figures in result.figures] == ["pass", "fail", "inconclusive"]
    assert result.figures[2]["entropy.total"] == 9


def test_each_trial_gets_a_new_instance_of_its_class(pytester):
    source = """
        log = []

        @pytest.mark.entropy(min_success=0.5)
        class TestPlain:
            @pytest.fixture(autouse=True)
            def prepare(self):
                self.ready = True

            def test_agent(self):
                assert vars(self) == {"ready": True}
                self.used = True

        class Old(unittest.TestCase):
            @classmethod
            def setUpClass(cls): log.append("class")
            def setUp(self): log.append("up")
            def tearDown(self): log.append("down")

            @pytest.mark.entropy(min_success=0.5)
            def test_agent(self):
                self.assertFalse(hasattr(self, "used"))
                self.used = True
                for part in range(2):
                    with self.subTest(part):
                        self.assertNotEqual(current_trial().index, 1)

        class OldAsync(unittest.IsolatedAsyncioTestCase):
            @pytest.mark.entropy(min_success=0.5)
            async def test_agent(self):
                self.assertNotIn(current_trial().index, (1, 2))
    """
    result = run(pytester, source)
    result.assert_outcomes(passed=3)
    assert [figures["entropy.total"] - figures["entropy.passed"] for figures in result.figures] == [0, 1, 2]
    assert result.module.log == ["class", *["up", "down"] * result.figures[1]["entropy.total"]]


@pytest.mark.parametrize("method", ["setUp", "tearDown"])
def test_an_error_in_a_unittest_fixture_is_no_failed_trial(pytester, method):
    source = f"""
        class Old(unittest.TestCase):
            def {method}(self): raise OSError("no database")

            @pytest.mark.entropy
            def test_agent(self): self.fail()
    """
    result = run(pytester, source)
    result.assert_outcomes(failed=1)
    assert "no database" in result.text
    assert result.figures == [{}]


def test_the_subtests_fixture_is_refused(pytester):
    result = run(pytester, "@pytest.mark.entropy\ndef test_agent(subtests): pass")
    result.assert_outcomes(errors=1)
    assert "Use parametrize" in result.text


@pytest.mark.parametrize("asyncio", [False, True])
def test_an_async_test_that_no_plugin_takes_runs_on_one_loop(pytester, asyncio):
    source = """
        loops = set()

        @pytest.mark.entropy(min_success=0.5)
        async def test_agent(tmp_path):
            await asyncio.sleep(0)
            loops.add(asyncio.get_running_loop())
            assert current_trial().index != 1
    """
    result = run(pytester, source, asyncio=asyncio)
    result.assert_outcomes(passed=1)
    assert result.figures[0]["entropy.total"] - result.figures[0]["entropy.passed"] == 1
    assert [loop.is_closed() for loop in result.module.loops] == [True]


def test_pytest_asyncio_gives_each_trial_fresh_async_fixtures(pytester):
    source = """
        log = []

        @pytest.fixture
        async def loop():
            yield asyncio.get_running_loop()
            log.append(current_trial().index)

        class TestIt:
            @pytest.mark.entropy(min_success=0.5)
            async def test_agent(self, loop):
                assert loop is asyncio.get_running_loop() and not vars(self)
                self.used = True
                assert current_trial().index != 1
    """
    result = run(pytester, source, "--asyncio-mode=auto", asyncio=True)
    result.assert_outcomes(passed=1)
    assert result.module.log == list(range(result.figures[0]["entropy.passed"] + 1))


@pytest.mark.parametrize(("scope", "outcomes"), [("function", {"failed": 1}), ("session", {"passed": 1})])
def test_a_client_that_outlives_its_loop_gets_advice_and_no_rate(pytester, scope, outcomes):
    source = f"""
        first = []

        @pytest.mark.entropy(min_success=0.5)
        @pytest.mark.asyncio(loop_scope={scope!r})
        async def test_agent():
            first.append(asyncio.get_running_loop())
            first[0].call_soon(int)
    """
    result = run(pytester, source, asyncio=True)
    result.assert_outcomes(**outcomes)
    assert ("a client outlived its event loop" in result.text) == (result.figures == [{}]) == (scope == "function")


def test_a_seed_repeats_the_trials_and_no_two_trials_share_one(pytester):
    source = """
        drawn = []

        @pytest.mark.entropy(min_success=0.5)
        @pytest.mark.parametrize("n", [1, 2])
        def test_agent(n):
            drawn.append(current_trial().rng.random())

        def test_unmarked():
            assert current_trial(None) is None
    """
    first = run(pytester, source, "-k", "1 or unmarked")
    first.assert_outcomes(passed=2)
    again = run(pytester, source, f"--entropy-seed={first.figures[0]['entropy.seed']}").module.drawn
    assert again[: len(first.module.drawn)] == first.module.drawn
    assert len(set(again)) == len(again) == 2 * len(first.module.drawn)
