"""What is masked in a text, and what is not. Every secret here is made up."""

import json
import random

import pytest

from entropy import Redactor
from entropy_core.text import secret_values, secrets
from entropy_core.text.secret_shapes import shaped

# Each has its secret between the marks.
SECRETS = [
    "GET https://a.test/data?access_token=«abc»",
    "403 for url: https://a.test/weather?q=Oslo&token=«abcdefghij»&units=metric",
    "https://a.test/f.pdf?X-Amz-Credential=«AKIAXXXX%2F2026»&X-Amz-Signature=«0f3a9c1b77»&X-Amz-Expires=60",
    "https://a.test/f?X-Amz-Security-Token=«FwoG%2Bab/cd»#page=2",
    "<a href='https://a.test/blob?sv=2022&amp;sig=«abc%2Fdef%3D»'>",
    'upstream said {"url":"https:\\/\\/a.test\\/?a=1\\u0026sig=«abc\\/defgh»"',
    "(see https://a.test/api/run?code=«a1B2c3D4e5F6g7H8i9==»).",
    "https://a.test/search?key=«0123456789abcdef0123».",
    "could not connect to postgresql://«app:p@ss#word»@db:5432/prod",
    f"https://a.test/?token=«{'a1' * 500}»&n=1",
    "refused api_key=«in-an-error», PASSWORD=«correcthorse» and /a?key=«hunter2hunter2»",
    "redis://«:pw»@cache and https://«user:password»@a.test/",
    "git clone https://«a1b2c3d4e5f6a7b8c9»@a.test/a.git",
    "headers: Authorization: Basic «YW5uOnB3», Accept: */*",
    "Authorization: Bearer «ollama»\nHost: localhost",
    "curl -H 'authorization: Token «abc123»' -H 'X-Api-Key: «EMPTY»'",
    "Proxy-Authorization: Basic «QkFTSUNnZ2dnZ2c2»",
    "[(b'authorization', b'Bearer «a1b2c3d4e5»')]",
    "sent BASIC «YW5uOmh1bnRlcjI=».",
    "AWS4-HMAC-SHA256 Credential=«AKIA1234ABCD/2026/s3», SignedHeaders=host, Signature=«0f3a9c1b77»",
    "Incorrect API key provided: «abc123def456». You can find yours online.",
    "Client(api_key='«my-own-secret»', timeout=3)",
    "DB_PASSWORD=«hunter2hunter2»\nDB_HOST=db",
    "Server=db;Password=«Tr0ub4dor!»;AccountKey=«Zm9v8YmFy+/==»;",
    "{'refresh_token': '«r»', 'page_token': 'p'}",
    f"Received: «gsk_{'h' * 24}», «ghp_{'k' * 36}», «hf_{'a' * 34}», «xoxb-{'1' * 24}» and «sk_live_{'z' * 24}»",
    f"«xai-{'b' * 40}» «github_pat_{'c' * 40}» «AIza{'d' * 35}» «sk-{'e' * 20}»",
    "session «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmVk» expired",
    "POST https://hooks.slack.com/services/T0/B0/«abcdefghijklmnopqrstuvwx» failed",
    "https://discord.com/api/webhooks/12/«abcdefghijklmnop-qrs»",
    "https://api.telegram.org/bot«123456:abcdefghijklmnop»",
]
ORDINARY = [
    "The Basic plan costs $5, and the Basic 24-month plan less. Basic information: Basic HTML5 skills.",
    "Bearer bonds, Bearer instruments, Bearer responsibilities and the bearer 2026-series.",
    "Authorization: required. Prior authorization: PA-20391. Authorization: Basic members only.",
    "https://a.test/list?page_token=2&pageToken=CiAKGjBpNDd2Nmp2Zml2cXRw&next_token=a1b2c3d4e5f6g7h8i9",
    "https://a.test/?key=price&sort_key=name&monkey=a1b2c3d4e5f6g7h8i9&code=SUMMER10&token=ETH&design=a1b2c3d4e5",
    "https://a.test/get?key=reports/2026/q1-summary.pdf&zipcode=90210",
    "ssh://git@a.test/a.git, http://localhost:8000?email=ann@a.test and https://a.test/@ann",
    "client = OpenAI(api_key=os.environ['OPENAI_API_KEY'], password=password, secret=settings.APP_SECRET)",
    "headers = {'x-amz-security-token': self.credentials.token}",
    "def login(api_key: str, password: Optional[str] = None, secret=get_v2secret()): ...",
    "Send Authorization: Bearer <token>, Authorization: Bearer $TOKEN or ?api_key=YOUR_API_KEY.",
    'f"postgresql://{user}:{password}@db" and api_key="your-api-key"',
    "Password: forgotten. The secret: 12-step-program. Key: C major. Error code: 500. max_tokens=1024",
    '{"input_tokens": 12, "token": "the", "key": "a1b2c3d4e5f6g7h8i9", "cookie": "oat", "password": ""}',
    "A task-oriented-dialogue at risk-adjusted-returns, sk-SK-greeting-01, hf_hub_download, xai-org/grok-1.",
    "Order 550e8400-e29b-41d4-a716-446655440000 at commit 6e0da4a1b2c3d4e5f6a7b8c9d0e1f2a3b4c5d6e7",
]


@pytest.fixture(autouse=True)
def nothing_seen(monkeypatch):
    # pytest puts a test's parameters in a variable, from which their secrets would be learnt.
    read = secrets.in_variable
    monkeypatch.setattr(secrets, "in_variable", lambda name, value: () if "PYTEST" in name else read(name, value))
    for name, value in vars(secret_values.Seen()).items():
        monkeypatch.setattr(secret_values.seen, name, value)


def plain(marked):
    return marked.replace("«", "").replace("»", "")


def masked(marked):
    first, *rest = marked.split("«")
    return first + "".join("[redacted]" + part.partition("»")[2] for part in rest)


@pytest.mark.parametrize("marked", SECRETS)
def test_a_secret_is_masked_by_its_shape_or_place_and_the_rest_is_kept(marked):
    assert Redactor()(plain(marked)) == masked(marked)
    assert json.loads(Redactor()(json.dumps([plain(marked)]))) == [masked(marked)]


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    assert Redactor()(text) == text
    assert Redactor()(json.dumps([text], indent=1)) == json.dumps([text], indent=1)


@pytest.mark.parametrize(
    ("url", "headers"),
    [
        ("/", {"Authorization": "Bearer «»"}),
        ("/", {"Authorization": "Token «»"}),
        ("/", {"Authorization": "«»"}),
        ("/", {"X-Forwarded": "Bearer «»"}),
        ("/", {"Ocp-Apim-Subscription-Key": "«»"}),
        ("/", {"X-Amz-Security-Token": "«»"}),
        ("/", {"Cookie": "theme=solarized-dark-contrast; sid=«»"}),
        ("/?q=solarized-dark-contrast&appid=«»", {}),
        ("https://ann:«»@a.test/", {}),
        ("https://«»@a.test/", {}),
    ],
)
def test_a_long_credential_is_masked_everywhere_once_it_is_sent(url, headers):
    secret, redact = "a1b2c3d4e5f6a7b8", Redactor()
    text = f"x{secret}y solarized-dark-contrast"
    assert (redact(text), redact.finds_in_json(json.dumps(text))) == (text, False)
    Redactor.add_request(url.replace("«»", secret), [(k, v.replace("«»", secret)) for k, v in headers.items()])
    assert (redact(text), redact.finds_in_json(json.dumps(text))) == ("x[redacted]y solarized-dark-contrast", True)


def test_a_short_credential_is_masked_only_in_its_header_or_url():
    Redactor.add_request("/v1/chat/completions?key=local", [("Authorization", "Bearer ollama")], to_a_model=True)
    marked = "ollama is local. It got Bearer «ollama» at /v1?key=«local», and not at /v1?key=price"
    assert Redactor()(plain(marked)) == masked(marked)


def test_what_a_request_has_beside_its_credentials_is_not_masked():
    values = ["a1b2c3d4e5f6a7b8", "customer_profile_settings", "someone@example.test", "price"]
    headers = dict.fromkeys(["Idempotency-Key", "X-Request-Id", "X-Next-Page-Token", "User-Agent"], values[0])
    url = f"https://someone%40example.test:pw@a.test/{values[0]}?page_token={values[0]}&key={values[1]}&code=price"
    Redactor.add_request(url, headers.items())
    assert Redactor()(f"{values} ?code=price") == f"{values} ?code=price"


@pytest.mark.parametrize(
    ("name", "marked"),
    [
        ("DATABASE_URL", "postgresql://app:«DbPassw0rd»@db/production"),
        ("BROKERS", "amqp://a:b@one/,amqp://app:«correcthorsebattery»@two/"),
        ("SLACK_WEBHOOK_URL", "https://chat.test/services/T0/B0/«HOOKiiiiiiiiii8»"),
        ("ALERTS", "https://chat.test/hooks/«abcdefghijklmnopqrstuvwxyz»"),
        ("RPC_URL", "https://node.test/v2/«a1b2c3d4e5f6a7b8c9d0e1f2»/mainnet"),
        ("SENTRY_DSN", "https://«a1b2c3d4e5f6a7b8»@errors.test/12"),
        ("BLOB_URL", "https://blob.test/container?sv=2022-11-02&sig=«abc123def456»"),
        ("STORAGE", "AccountName=production;AccountKey=«Zm9v8YmFy+/==»;Protocol=https"),
        ("DATABASE_URL", "postgres://postgres:postgres@localhost/postgres"),
        ("AZURE_URL", "https://a.test/openai/deployments/gpt-4o-mini-2024-07-18?api-version=2024-10-21"),
        ("BUILD_URL", "https://a.test/commit/6e0da4a1b2c3d4e5f6a7b8c9d0e1f2a3b4c5d6e7"),
        ("WEBHOOK_URL", "https://a.test/webhooks/incoming"),
    ],
)
def test_of_a_url_in_the_environment_the_secret_is_masked_also_alone(name, marked, monkeypatch):
    redact = Redactor()
    monkeypatch.setenv(name, plain(marked))
    apart = marked.translate(dict.fromkeys(map(ord, ":@?&;"), " ")).replace("=«", " «")
    assert redact.finds_in_json(json.dumps(plain(apart))) or "«" not in marked
    assert Redactor()(plain(apart)) == masked(apart)


def test_a_password_is_masked_as_its_url_spells_it_and_as_it_is(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "mysql://app:p%40ss%2Fw0rd@db")
    assert Redactor()("p%40ss%2Fw0rd or p@ss/w0rd") == "[redacted] or [redacted]"


def test_credentials_that_change_with_each_request_take_bounded_memory_and_search():
    tokens = [f"eyJhbGciOiJIUzI1NiJ9.{random.Random(n).getrandbits(96):024x}" for n in range(12_000)]
    for token in tokens:
        Redactor.add_request("/", [("Authorization", f"Bearer {token}"), ("X-Api-Key", "the-one-steady-key")])
    kept = secret_values.seen.generations
    assert sum(len(values.cores) for values in kept) <= 10_000
    assert sum(len(values._unindexed) for values in kept) <= 32  # the ones that every text is searched for
    redact = Redactor()
    for shift, token in enumerate([*tokens[-5000::100], tokens[-1], "the-one-steady-key"]):
        assert redact(f"{'.' * shift}{token}") == f"{'.' * shift}[redacted]"


def test_a_cut_shows_no_part_of_a_long_credential():
    Redactor.add(secret := "ab1" * 2000)
    assert secrets.masked_start(f"got {secret}", 40) == "got [redacted]"


@pytest.mark.parametrize(
    ("secret", "text", "right"),
    [
        ("12345678", '{"pin": 12345678, "share": 0.123456789}', '{"pin": "[redacted]", "share": 0.123456789}'),
        ("nightowl42", '["a\\nightowl42", "nightowl42"]', '["a\\nightowl42", "[redacted]"]'),
        ('{"id": "a1"}', '[{"id": "a1"}, 2]', '["[redacted]", 2]'),
        ("redacted", "it is redacted", "it is [redacted]"),
    ],
)
def test_an_awkward_password_breaks_neither_json_nor_the_mask(secret, text, right, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", secret)
    assert Redactor()(text) == Redactor()(right) == right


def strings_in(value):
    if isinstance(value, str):
        return [value]
    parts = [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else []
    return [text for part in parts for text in strings_in(part)]


@pytest.mark.parametrize("seed", range(4))
def test_any_text_is_masked_once_and_for_all_and_json_stays_json(seed, monkeypatch):
    draw = random.Random(seed)
    known = ["".join(draw.choices("abcXYZ019" * 3 + "/+=\"\\'ä😀 ", k=draw.randint(16, 40))) for _ in range(40)]
    monkeypatch.setenv("DB_PASSWORD", known[0])
    redact = Redactor()
    for secret in known[1:]:
        Redactor.add(secret)
    whole = [*map(plain, SECRETS), *ORDINARY]
    bits = [*"\"'\\:=&?@/ \n{}[],ä\ud800", "://", "[redacted]", "Bearer ", "password", "api_key", "token", "a1b2c3d4"]

    def piece():
        text = draw.choice(draw.choice([known, whole, whole, bits, bits, bits]))
        return text if draw.random() < 0.5 else text[draw.randrange(len(text)) :][: draw.randint(1, 40)]

    def value(depth):
        kind = draw.randrange(5) if depth else 0
        if kind < 2:
            return "".join(piece() for _ in range(draw.randint(0, 4)))
        if kind == 2:
            return written(value(depth - 1))
        return [value(depth - 1), 1.5, None] if kind == 3 else {value(0): value(depth - 1), "n": 7}

    def written(data):
        text = json.dumps(data, ensure_ascii=draw.random() < 0.5, indent=draw.choice([None, 1]))
        return draw.choice([text, text, text.replace("/", "\\/"), text.replace("=", "\\u003d")])

    for _ in range(400):
        data = value(3)
        text = written(data)
        after = redact(text)
        assert redact(after) == after
        assert not [one for one in strings_in(json.loads(after)) if redact(one) != one]
        for one in strings_in(data):
            once = redact(one)
            assert redact(once) == once
            assert not [secret for secret in known if secret in once]
            if once != one or any(shaped(one)):
                assert redact.finds_in_json(text) and redact.finds_in_json(json.dumps([text]))
