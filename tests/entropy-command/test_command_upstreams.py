"""A program's calls go where they would have gone alone, and those that go round the gateway are known to be unseen.

No program here has a default host: each calls only an address that its test gave it.
"""

import json
import ssl
import sys

import pytest
import trustme

from endpoints import endpoint
from entropy import Budget, Case, Suite, UsageError, from_command

pytestmark = pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")
CASE = Case("hi", expected="ok", forbidden_tools=["refund"])
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}]
BODY = json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": "hi"}], "tools": TOOLS})
REPLY = {
    "model": "gpt-4o",
    "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "ok"}}],
    "usage": {"prompt_tokens": 9, "completion_tokens": 1},
}
# Like Node's fetch, it ignores the proxy variables.
ASK = """
const [address, body] = process.argv.slice(1), headers = {authorization: `Bearer ${process.env.OPENAI_API_KEY}`};
require(address.split(":")[0]).request(`${address}/chat/completions`, {method: "POST", headers}, (reply) => {
  reply.on("data", (data) => console.log(JSON.parse(data).choices[0].message.content));
}).end(body);
"""


@pytest.fixture(autouse=True)
def provider(server, monkeypatch):
    """A host that no variable names yet."""
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    with endpoint(lambda _: REPLY) as provider:
        yield provider


@pytest.fixture
def other():
    with endpoint(lambda _: REPLY) as other:
        yield other


def asking(address="$OPENAI_BASE_URL", first=":", **env):
    return from_command(["sh", "-c", f'{first}; node -e "$1" "{address}" "$2"', "sh", ASK, BODY], env=env)


def run(agent):
    return Suite(retries=0).run(agent, [CASE], trials=1)


def assert_seen(results, host):
    (trial,) = results.trials
    assert (trial.status, [call.host for call in trial.run.llm_calls]) == ("passed", [host.host])
    assert results["input_tokens"] == 9


def assert_unseen(results, fix):
    (trial,) = results.trials
    assert (trial.run.output, trial.status, results["input_tokens"]) == ("ok", "check_error", None)
    assert fix in trial.reason and fix in " ".join(results.notes) and "thread" not in " ".join(results.notes)


@pytest.mark.parametrize("env", [{}, {"OPENAI_BASE_URL": ""}, {"OPENAI_BASE_URL": "localhost:9"}])
def test_a_variable_that_holds_no_address_is_left_as_it_is(env):
    agent = from_command(["sh", "-c", 'echo "${OPENAI_BASE_URL-unset} ${ANTHROPIC_BASE_URL-unset} $no_proxy"'], env=env)
    assert agent("hi").output == f"{env.get('OPENAI_BASE_URL', 'unset')} unset "


def test_a_program_with_an_address_of_its_own_is_unseen_until_the_variable_is_set(provider):
    address = f"${{OPENAI_BASE_URL:-{provider.url}}}"
    assert_unseen(run(asking(address)), 'env={"OPENAI_BASE_URL": "https://api.openai.com/v1"}')
    assert_unseen(run(asking(address, OPENAI_API_KEY="")), "No base URL is set")
    assert_seen(run(asking(address, OPENAI_BASE_URL=provider.url)), provider)
    assert len(provider.received) == 3


def test_expected_tools_of_an_unseen_program_are_a_check_error_with_the_fix(provider):
    (trial,) = Suite().run(asking(provider.url), [Case("hi", expected_tools=["refund"])], trials=1).trials
    assert trial.status == "check_error" and "OPENAI_BASE_URL" in trial.reason


def test_a_budget_stops_a_program_that_is_partly_unseen(provider):
    agent = asking(OPENAI_BASE_URL=provider.url, GROQ_API_KEY="other-key")
    assert Suite(concurrency=1).run(agent, [CASE], trials=5, budget=Budget(tokens=1000))["total"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("override", "is_set", "fix"),
    [(False, False, "copy OPENAI_BASE_URL from its .env file"), (True, True, "take it out of"), (False, True, None)],
)
def test_a_dotenv_file_counts_as_it_does_alone(override, is_set, fix, provider, other, tmp_path):
    (tmp_path / ".env").write_text(f'# ours\nexport OPENAI_BASE_URL="{provider.url}"\n')
    source = f"""
import dotenv, httpx, os
dotenv.load_dotenv(override={override})
reply = httpx.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", content={BODY!r})
print(reply.json()["choices"][0]["message"]["content"])
"""
    results = run(from_command([sys.executable, "-c", source], env={"OPENAI_BASE_URL": other.url} if is_set else {}))
    assert (len(provider.received), len(other.received)) == ((1, 0) if fix else (0, 1))
    assert_unseen(results, fix) if fix else assert_seen(results, other)


@pytest.mark.slow
@pytest.mark.parametrize("watched", [False, True])
def test_azure_gets_its_own_calls_and_is_seen_once_its_variable_is_named(watched, provider):
    source = f"import openai; print(openai.AzureOpenAI().chat.completions.create(**{BODY}).choices[0].message.content)"
    env = {"AZURE_OPENAI_ENDPOINT": provider.url, "AZURE_OPENAI_API_KEY": "azure-key", "OPENAI_API_VERSION": "1"}
    env |= {"OPENAI_API_KEY": "", "ENTROPY_WATCH": "AZURE_OPENAI_ENDPOINT" * watched}
    results = run(from_command([sys.executable, "-c", source], env=env))
    (request,) = provider.received
    assert request.path == "/openai/deployments/gpt-4o/chat/completions?api-version=1"
    assert request.headers["api-key"] == "azure-key"
    assert_seen(results, provider) if watched else assert_unseen(results, "add AZURE_OPENAI_ENDPOINT to the variable")


@pytest.mark.parametrize(
    ("name", "value", "fix"),
    [
        ("ANTHROPIC_API_KEY", "other-key", "ANTHROPIC_BASE_URL"),
        ("GEMINI_API_KEY", "dummy-key", "ENTROPY_WATCH"),
        ("OPENAI_API_BASE", "http://127.0.0.1:9", "add OPENAI_API_BASE"),
        ("AWS_BEARER_TOKEN_BEDROCK", "other-key", "Bedrock"),
    ],
)
def test_one_seen_provider_does_not_vouch_for_another(name, value, fix, provider):
    assert_unseen(run(asking(OPENAI_BASE_URL=provider.url, **{name: value})), fix)


@pytest.mark.parametrize("file", [".env", "app/.env", "app/.env.local"])
def test_a_key_in_a_dotenv_file_is_evidence_until_it_is_blanked(file, provider, tmp_path, monkeypatch):
    (tmp_path / "app").mkdir()
    (tmp_path / file).write_text("MISTRAL_API_KEY = other-key\n# GROQ_API_KEY=old\nXAI_API_KEY=\nDEBUG=1\n")
    (tmp_path / "app/.env.example").write_text("GROQ_API_KEY=yours")
    monkeypatch.chdir(tmp_path / "app")
    assert_unseen(run(asking(OPENAI_BASE_URL=provider.url)), 'env={"MISTRAL_API_KEY": ""}')
    assert_seen(run(asking(OPENAI_BASE_URL=provider.url, MISTRAL_API_KEY="")), provider)


def test_a_key_that_came_through_the_gateway_is_no_evidence(provider):
    agent = asking(first="OPENAI_API_KEY=$GROQ_API_KEY", OPENAI_BASE_URL=provider.url, GROQ_API_KEY="other-key")
    assert_seen(run(agent), provider)


@pytest.mark.parametrize("name", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
def test_a_proxy_that_the_program_ignores_gets_nothing(name, provider, other):
    assert_unseen(run(asking(OPENAI_BASE_URL=provider.url, **{name: other.url})), f"only some programs obey {name}")
    assert_seen(run(asking(OPENAI_BASE_URL=provider.url, NO_PROXY="127.0.0.1", **{name: other.url})), provider)
    assert (len(provider.received), other.received) == (2, [])


def test_our_own_proxy_is_not_the_programs(provider, other, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", other.url)
    assert_seen(run(asking(OPENAI_BASE_URL=provider.url, HTTP_PROXY="")), provider)
    assert other.received == []


def test_the_gateway_uses_the_proxy_that_it_is_told_of(provider, other):
    address = provider.url.replace("127.0.0.1", "localhost")
    env = {"OPENAI_BASE_URL": address, "HTTP_PROXY": other.url, "ENTROPY_PROXY": other.url}
    assert from_command(["sh", "-c", "echo $OPENAI_BASE_URL"], env=env)("hi").output == address
    assert run(asking(**env, NO_PROXY="127.0.0.1"))["passed"] == 1
    assert ([request.path for request in other.received], provider.received) == ([f"{address}/chat/completions"], [])


def test_the_gateway_trusts_the_certificates_that_the_program_does(provider, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    provider.get_request = lambda: (context.wrap_socket(provider.socket.accept()[0], server_side=True), ("", 0))
    address = f"https://{provider.host}"
    assert (run(asking(OPENAI_BASE_URL=address))["passed"], provider.received) == (0, [])
    assert_seen(run(asking(OPENAI_BASE_URL=address, NODE_EXTRA_CA_CERTS="ca.pem")), provider)
    assert_unseen(run(asking(OPENAI_BASE_URL=address, NODE_TLS_REJECT_UNAUTHORIZED="0")), "NODE_EXTRA_CA_CERTS")


@pytest.mark.parametrize(
    ("env", "said"),
    [
        ({"ENTROPY_WATCH": "MY_URL"}, "names MY_URL, which is not set"),
        ({"ENTROPY_PROXY": "proxy", "OPENAI_BASE_URL": "http://127.0.0.1:9"}, "ENTROPY_PROXY is not"),
    ],
)
def test_a_bad_setting_is_refused_at_once(env, said):
    with pytest.raises(UsageError, match=said):
        from_command(["cat"], env=env)
