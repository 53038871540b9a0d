import sys
import uuid

import pytest

from entropy import Case, Results, Suite, from_command

# It makes its own key, so only the gateway can know it.
PROGRAM = """
import json, os, sys, urllib.request
key = sys.argv[1][::-1]
body = json.dumps({"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "hi"}]}).encode()
headers = {"Authorization": "Bearer " + key, "Content-Type": "application/json"}
urllib.request.urlopen(urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers))
print("I used", key)
"""


@pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")
def test_a_key_that_a_program_sends_through_the_gateway_is_masked(tmp_path):
    agent = from_command([sys.executable, "-c", PROGRAM, uuid.uuid4().hex])
    Suite().run(agent, [Case("hi")], 1, log=tmp_path / "log")
    assert Results.load(tmp_path / "log").trials[0].run.output == "I used [redacted]"
