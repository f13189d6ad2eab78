"""A new user's first run: `warmgate serve` with no configuration, the official SDKs, and real models."""

import inspect
import json
import os
import signal
import subprocess
import uuid
from typing import Literal

import anthropic
import openai
import pydantic
import pytest

from tests.support.calling import HIT, MISS, eventually
from tests.support.command import ServeProcess, run
from tests.support.needs import model_snapshot
from tests.support.ollama import running_ollama
from tests.translation.reply_readers import gist, sdks_at
from tests.translation.reply_support import APIS
from tests.translation.request_support import SCHEMA, ask, formatted, tool, user

pytestmark = pytest.mark.timeout(300)


def serve_in(folder, **environ):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, value in environ.items():
            patch.setenv(name, value)
        return ServeProcess(folder / "serve.log", "--data-dir", folder / "state")


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    model_snapshot()
    gateway = serve_in(tmp_path_factory.mktemp("embedded"))
    gateway.model = "local"
    yield gateway
    assert gateway.stop() == 0


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    with running_ollama(tmp_path_factory.mktemp("ollama")) as url:
        gateway = serve_in(tmp_path_factory.mktemp("gateway"), OLLAMA_HOST=url)
        gateway.model = "ollama/smol"
        yield gateway
        assert gateway.stop() == 0


async def done(result):
    """Lets one test drive a synchronous client and an asynchronous one."""
    return await result if inspect.isawaitable(result) else result


async def listed(stream):
    return [each async for each in stream] if hasattr(stream, "__aiter__") else list(stream)


async def twice(create, **request):
    """The parsed answer, which must be a miss and then an identical hit."""
    answers = []
    for expected in (MISS, HIT):
        raw = await done(create(**request))
        assert raw.headers["cache-status"] == expected
        parsed = await done(raw.parse())
        answers.append(await listed(parsed) if request["stream"] else parsed)
    assert answers[0] == answers[1]
    return answers[0]


def question():
    """With a message of its own, so that no other test has filled the cache."""
    greeting = [
        {"role": "user", "content": f"Hi {uuid.uuid4().int % 10**6}"},
        {"role": "assistant", "content": "Hi."},
    ]
    return [*greeting, {"role": "user", "content": "What is the capital of France?"}]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("kind", [openai.OpenAI, openai.AsyncOpenAI])
@pytest.mark.parametrize("server", ["embedded", "ollama"])
async def test_chat(request, server, kind, stream):
    gateway = request.getfixturevalue(server)
    client = kind(base_url=f"{gateway.url}/v1", api_key="none")
    options = {"stream_options": {"include_usage": True}} if stream else {}
    create = client.chat.completions.with_raw_response.create
    answer = await twice(
        create,
        model=gateway.model,
        messages=question(),
        max_tokens=16,
        temperature=0,
        stream=stream,
        **options,
    )
    await done(client.close())
    if stream:
        assert [bool(chunk.choices) for chunk in answer] == [True] * (len(answer) - 1) + [False]
        assert "Paris" in "".join(chunk.choices[0].delta.content or "" for chunk in answer[:-1])
    else:
        assert "Paris" in answer.choices[0].message.content


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("kind", [openai.OpenAI, openai.AsyncOpenAI])
async def test_responses(ollama, kind, stream):
    client = kind(base_url=f"{ollama.url}/v1", api_key="none")
    create = client.responses.with_raw_response.create
    answer = await twice(
        create, model=ollama.model, input=question(), max_output_tokens=16, temperature=0, stream=stream
    )
    await done(client.close())
    assert "Paris" in (answer[-1].response if stream else answer).output_text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("kind", [anthropic.Anthropic, anthropic.AsyncAnthropic])
async def test_messages(ollama, kind, stream):
    client = kind(base_url=ollama.url, api_key="none")
    create = client.messages.with_raw_response.create
    answer = await twice(
        create,
        model=ollama.model,
        messages=question(),
        max_tokens=16,
        stream=stream,
        extra_body={"temperature": 0},
    )
    await done(client.close())
    parts = (
        [each.delta for each in answer if each.type == "content_block_delta"] if stream else answer.content
    )
    assert "Paris" in "".join(part.text for part in parts)


def asked(gateway, api, **fields):
    """The gist of the embedded model's answer about Paris, by the SDK's stream helper or its plain call."""
    request = ask(
        api, user("What's the weather in Paris?"), model="local", extra_body={"temperature": 0}, **fields
    )
    request["max_output_tokens" if api == "responses" else "max_tokens"] = 40
    with sdks_at(gateway.url, None) as sdks:
        if api == "messages":
            with sdks.anthropic.messages.stream(**request) as helper:
                return gist(api, helper.get_final_message())
        if api == "responses":
            with sdks.openai.responses.stream(**request) as helper:
                return gist(api, helper.get_final_response())
        return gist(api, sdks.openai.chat.completions.create(**request))


@pytest.mark.parametrize("api", APIS)
def test_the_embedded_model_calls_a_tool_in_every_api(embedded, api):
    answer = asked(
        embedded, api, tools=[tool(api, "get_weather", description="Get the current weather for a city.")]
    )
    assert [call[1:] for call in answer.calls] == [("get_weather", {"city": "Paris"})]
    assert answer.stop == "tools"


@pytest.mark.parametrize("api", APIS)
def test_the_embedded_model_keeps_to_a_schema_in_every_api(embedded, api):
    schema = SCHEMA | {"properties": {"city": {"type": "string", "enum": ["Paris", "Rome"]}}}
    assert json.loads(asked(embedded, api, **formatted(api, schema)).text) in (
        {"city": "Paris"},
        {"city": "Rome"},
    )


class Verdict(pydantic.BaseModel):
    mood: Literal["pleased", "unhappy"]
    travelled: bool


@pytest.mark.parametrize("server", ["embedded", "ollama"])
def test_the_sdks_parse_into_a_class(request, server):
    gateway = request.getfixturevalue(server)
    asked = {"model": gateway.model, "messages": [user("Is she pleased? Maria loved her week in Lisbon.")]}
    with (
        openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none") as gpt,
        anthropic.Anthropic(base_url=gateway.url, api_key="none") as claude,
    ):
        chat = gpt.chat.completions.parse(**asked, temperature=0, response_format=Verdict)
        response = gpt.responses.parse(
            model=gateway.model, input=asked["messages"], temperature=0, text_format=Verdict
        )
        message = claude.messages.parse(
            **asked, max_tokens=200, output_format=Verdict, extra_body={"temperature": 0}
        )
    parsed = chat.choices[0].message.parsed, response.output_parsed, message.parsed_output
    assert [type(each) for each in parsed] == [Verdict] * 3


def test_ollamas_models_are_listed_and_its_errors_pass(ollama):
    assert [model["id"] for model in ollama.get("/v1/models").json["data"]] == ["ollama/smol:latest"]
    reply = ollama.post({"model": "ollama/absent", "messages": question()})
    assert (reply.status, reply.headers["x-warmgate-upstream"]) == (404, "ollama")


def test_the_first_run_says_that_its_model_is_small(embedded):
    assert "for trying things out" in embedded.banner
    said = run("ask", "--url", embedded.url, "--max-tokens", 8, "Say hello.")
    assert said.stdout.strip()
    assert "[local | cache: fwd=miss" in said.stderr


def test_the_gateway_outlives_its_model(embedded):
    processes = subprocess.run(
        ["ps", "-A", "-o", "ppid=,pid="], capture_output=True, text=True, check=True
    ).stdout
    pairs = [line.split() for line in processes.splitlines()]
    (child,) = (int(pid) for parent, pid in pairs if int(parent) == embedded.process.pid)
    os.kill(child, signal.SIGKILL)
    eventually(lambda: embedded.get("/readyz").status == 503)
    assert embedded.post({"model": "local", "messages": question(), "max_tokens": 2}).status == 200
