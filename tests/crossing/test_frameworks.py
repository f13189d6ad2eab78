"""A tool conversation of two turns through agent frameworks, whose tracing is off."""

import openai
import pytest
from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    Runner,
    function_tool,
    set_trace_processors,
    set_tracing_disabled,
)
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langsmith import tracing_context

from tests.crossing.scripts import PATHS, weather_agent
from tests.translation.reply_support import DIRECTIONS

QUESTION = "What is the weather in Paris?"


@pytest.fixture(autouse=True)
def no_tracing():
    set_tracing_disabled(True)
    set_trace_processors([])
    with tracing_context(enabled=False):
        yield


def weather(city: str) -> str:
    """The weather in a city."""
    return f"18 C in {city}"


def assert_two_turns(upstream, api):
    assert [turn.target for turn in upstream.turns] == [PATHS[api]] * 2
    second = upstream.turns[1].body
    assert QUESTION.encode() in second
    assert b"18 C in Paris" in second
    assert second.count(b'"call_1"') == 2


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("caller", "api", "chained"),
    [*((*each, False) for each in DIRECTIONS if each[0] != "messages"), ("responses", "chat", True)],
)
async def test_the_agents_sdk(gateway, upstream, caller, api, chained, stream):
    upstream.script = weather_agent
    async with openai.AsyncOpenAI(base_url=f"{gateway.url}/v1", api_key="none", max_retries=0) as client:
        kind = OpenAIChatCompletionsModel if caller == "chat" else OpenAIResponsesModel
        agent = Agent("Forecaster", model=kind(api, client), tools=[function_tool(weather)])
        if stream:
            result = Runner.run_streamed(agent, QUESTION, auto_previous_response_id=chained)
            assert [each async for each in result.stream_events()]
        else:
            result = await Runner.run(agent, QUESTION, auto_previous_response_id=chained)
    assert result.final_output
    assert_two_turns(upstream, api)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("caller", "api"), DIRECTIONS)
def test_langchain(gateway, upstream, cleanup, caller, api, stream):
    upstream.script = weather_agent
    options = {"model": api, "api_key": "none", "max_retries": 0, "streaming": stream}
    if caller == "messages":
        chat = ChatAnthropic(base_url=gateway.url, **options)
        cleanup.enter_context(chat._client)
    else:
        chat = ChatOpenAI(base_url=f"{gateway.url}/v1", use_responses_api=caller == "responses", **options)
        cleanup.enter_context(chat.root_client)
    model, messages = chat.bind_tools([tool(weather)]), [HumanMessage(QUESTION)]
    messages.append(model.invoke(messages))
    messages += map(tool(weather).invoke, messages[-1].tool_calls)
    assert model.invoke(messages).text
    assert_two_turns(upstream, api)
