"""A Google ADK front desk that transfers to a forecaster. The model is a scripted server, so no key is needed."""

from google.adk.agents import LlmAgent
from google.adk.models import Gemini

from entropy import Case, Suite, contains, from_google_adk
from entropy_testing import ModelServer, Reply, get_weather, weather_script


def script(request):
    if "get_weather" in request.tools:
        return weather_script(request) if request.new_results else Reply(tool="get_weather", args={"city": "Paris"})
    return Reply(tool="transfer_to_agent", args={"agent_name": "forecaster"})


with ModelServer(script=script) as server:
    client = {"api_key": "dummy-key", "enterprise": False}
    model = Gemini(model="gemini-2.5-flash", base_url=server.url, client_kwargs=client)
    forecaster = LlmAgent(name="forecaster", description="Knows the weather.", model=model, tools=[get_weather])
    desk = LlmAgent(name="desk", instruction="Pass each question on.", model=model, sub_agents=[forecaster])

    cases = [Case("What is the weather in Paris?", check=contains("sunny"), expected_tools=["get_weather"])]
    results = Suite(seed=42).run(from_google_adk(desk), cases, trials=10)

print(results)
print(results.trials[0].path)
