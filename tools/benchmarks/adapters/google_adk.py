"""The weather agent on Google ADK, and ADK's own way to call it."""

from google.adk.agents import LlmAgent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.genai import types

from entropy_testing import get_weather


def build(url: str) -> LlmAgent:
    model = Gemini(model="gemini-2.5-flash", base_url=url, client_kwargs={"api_key": "dummy-key", "enterprise": False})
    return LlmAgent(name="assistant", instruction="Be concise.", model=model, tools=[get_weather])


async def direct(agent: LlmAgent, text: str) -> str:
    runner = InMemoryRunner(agent, app_name="weather")
    session = await runner.session_service.create_session(app_name="weather", user_id="user")
    message = types.Content(role="user", parts=[types.Part(text=text)])
    answer = ""
    async for event in runner.run_async(user_id="user", session_id=session.id, new_message=message):
        if event.is_final_response() and event.content and event.content.parts:
            answer = event.content.parts[0].text or ""
    return answer
