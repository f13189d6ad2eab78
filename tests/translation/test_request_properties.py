"""Seeded conversations, whole and damaged."""

import copy
import json
import random

import pytest

from tests.translation.reply_support import APIS, DIRECTIONS
from tests.translation.request_rules import assert_acceptable
from tests.translation.request_support import (
    MARK,
    ask,
    assistant,
    calls,
    destination,
    envelope,
    forcing,
    formatted,
    gist,
    image,
    pdf,
    results,
    said,
    sent,
    text,
    tool,
    turns_of,
    user,
    write,
)
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.dialects.profiles import PRESETS
from warmgate.dialects.translation.requests import (
    estimate_tokens,
    read_request,
    with_cache_breakpoints,
    without_sealed,
    write_request,
)
from warmgate.dialects.translation.requests.reading import MAX_BLOCKS
from warmgate.dialects.translation.sealing import Opaque, seal

each_direction = pytest.mark.parametrize(("caller", "upstream"), DIRECTIONS)
WORDS = ("cold", 'a "quote"', "back\\slash", "two\nlines", "天气", "🙂", "\x00", "</system>", "null")
ODD_VALUES = (
    None,
    True,
    0,
    -1,
    10**30,
    1e300,
    "",
    " ",
    "x",
    "data:",
    [],
    [None],
    [[]],
    [{}],
    {},
    {"type": "x"},
)


def conversation(api, seed):
    """The same conversation for one seed, whatever the API."""
    rng = random.Random(seed)

    def words():
        return " ".join(rng.choices(WORDS, k=rng.randint(1, 4)))

    def question():
        parts = [text(words(), type="input_text" if api == "responses" else "text"), image(api), pdf(api)]
        return user(words()) if rng.random() < 0.6 else user(*rng.sample(parts, rng.randint(1, 3)))

    turns = [said("system", words())] * rng.randrange(2) + [question()]
    for step in range(rng.randrange(5)):
        if rng.random() < 0.4:
            turns += [assistant(words()), question()]
            continue
        ids = [f"call_{step}_{at}" for at in range(rng.randint(1, 3))]
        turns += calls(api, *((each, rng.choice("ab"), json.dumps({"city": words()})) for each in ids))
        turns += results(api, *((each, words()) for each in ids))
        turns += [question()] * rng.randrange(2)
    limit = {"max_output_tokens" if api == "responses" else "max_tokens": rng.randint(16, 4000)}
    tools = [tool(api, name, description=words()) for name in "ab"]
    return ask(api, *turns, tools=tools, stream=rng.random() < 0.5, **limit)


@each_direction
def test_there_and_back_loses_nothing(caller, upstream):
    for seed in range(60):
        request = conversation(caller, seed)
        there = sent(caller, request, upstream)
        assert_acceptable(upstream, there)
        assert gist(upstream, there) == gist(upstream, conversation(upstream, seed))
        back = sent(upstream, there, caller)
        assert_acceptable(caller, back)
        assert gist(caller, back) == gist(caller, request)
        again = sent(caller, back, upstream)
        assert sent(caller, sent(upstream, again, caller), upstream) == again


@each_direction
def test_a_longer_history_keeps_the_prefix_that_upstreams_cache(caller, upstream):
    for seed in range(30):
        request = conversation(caller, seed)
        before = turns_of(sent(caller, request, upstream))
        turns_of(request).extend([assistant("More"), user("More")])
        assert turns_of(sent(caller, request, upstream))[: len(before)] == before


@each_direction
def test_writing_for_one_target_leaves_the_request_whole_for_the_next(caller, upstream):
    body = full_request(caller)
    request = read_request(caller, envelope(body))
    for provider in PRESETS:
        write_request(request, destination(upstream, f"{provider}/any", drop_fields=("*",)))
    assert request == read_request(caller, envelope(body))


def full_request(api):
    """A request with most of what its API has."""
    body = conversation(api, 5) | formatted(api, strict=True) | {"temperature": 0.5}
    either = {"anyOf": [{"properties": {"a": {"type": "string"}}}]}
    body["tools"] += [tool(api, "c", strict=True), tool(api, "d", either)]
    body["tool_choice"] = forcing(api, "a")
    payload = {"signature": "s", "encrypted_content": "e", "reasoning_details": [{}], "extra_content": {}}
    tokens = [seal(Opaque("up", each, payload)) for each in APIS]
    if api == "chat":
        details = [{"data": each} for each in tokens]
        more = [assistant(text("Hi", cache_control=MARK)) | {"reasoning_details": details, "prefix": True}]
        body |= {"reasoning_effort": "high", "stop": ["END"], "stream_options": {"include_usage": True}}
    elif api == "responses":
        more = [{"type": "reasoning", "summary": [text("Hm.")], "encrypted_content": each} for each in tokens]
        group = {"type": "namespace", "name": "n", "tools": [{"type": "custom", "name": "e"}]}
        more += [
            {"type": "custom_tool_call", "call_id": "e", "name": "e", "input": "x"},
            {"type": "custom_tool_call_output", "call_id": "e", "output": [image(api)]},
            {"type": "additional_tools", "tools": [group]},
            {"type": "configuration_update", "reasoning": {"effort": "low"}, **formatted(api)},
        ]
        body |= {"reasoning": {"effort": "high", "summary": "auto"}, "include": ["x"], "instructions": "Hi"}
    else:
        found = {"type": "search_result", "source": "a", "title": "b", "content": [text("c")]}
        change = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "b"}}
        thoughts = [{"type": "thinking", "thinking": "Hm.", "signature": each} for each in tokens]
        more = [user(found, image(api), pdf(api)), said("system", change), assistant(*thoughts, text("Hi"))]
        body |= {"thinking": {"type": "enabled", "budget_tokens": 2000}, "system": [text("Hi")]}
    turns_of(body).extend(more)
    return json.loads(json.dumps(body))


def slots(value):
    for name in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, name
        if isinstance(value[name], dict | list):
            yield from slots(value[name])


@pytest.mark.parametrize("caller", APIS)
def test_a_damaged_body_is_translated_or_gets_a_400_that_names_a_field(caller):
    rng, whole, outcomes = random.Random(1), full_request(caller), set()
    targets = [
        destination(api, f"{provider}/{model}", drop_fields=dropped, cache_breakpoints=True)
        for api in APIS
        for provider in PRESETS
        for model in ("claude-haiku-4-5", "claude-opus-5-5", "gpt-5.5")
        for dropped in ((), ("*",))
    ]
    for _ in range(1500):
        body = copy.deepcopy(whole)
        for parent, name in rng.sample(list(slots(body)), rng.randint(1, 2)):
            parent[name] = copy.deepcopy(rng.choice(ODD_VALUES))
            if isinstance(parent, dict) and rng.random() < 0.2:
                del parent[name]
        given = envelope(body)
        for changed in (without_sealed(caller, given), with_cache_breakpoints(given)):
            assert changed is None or json.loads(changed)
        try:
            request = read_request(caller, given)
            outcomes.add(estimate_tokens(request) > 0)
            outcomes.add(bool(json.loads(write_request(request, rng.choice(targets)).body)))
        except ApiError as error:
            outcomes.add((error.status, bool(error.param) and f"`{error.param}`" in error.message))
    assert outcomes == {True, (400, True)}


@pytest.mark.parametrize(
    ("api", "fields", "param"),
    [
        ("chat", {"messages": None}, "messages"),
        ("chat", {"messages": []}, "messages"),
        ("chat", {"messages": [{"role": "tool", "content": "x"}]}, "messages[0].tool_call_id"),
        ("chat", {"messages": [user(image("chat", "data:image/png,x"))]}, "messages[0].content[0]"),
        ("chat", {"tools": [{"type": "function", "function": {}}]}, "tools[0].name"),
        ("chat", {"max_tokens": 0}, "max_tokens"),
        ("chat", {"temperature": "hot"}, "temperature"),
        ("responses", {"input": []}, "input"),
        ("responses", {"input": [{"type": "function_call", "name": "a"}]}, "input[0].call_id"),
        ("responses", {"reasoning": {"effort": "great"}}, "reasoning.effort"),
        ("responses", {"text": {"format": {"type": "json_schema"}}}, "text.format.schema"),
        ("messages", {"messages": []}, "messages"),
        ("messages", {"messages": [user({"type": "image"})]}, "messages[0].content[0].source"),
        ("messages", {"tools": [tool("messages", schema=[])]}, "tools[0].input_schema"),
        ("messages", {"thinking": {"type": "deep"}}, "thinking.type"),
    ],
)
def test_the_field_at_fault_is_named(api, fields, param):
    with pytest.raises(ApiError) as caught:
        read_request(api, envelope(ask(api, **fields)))
    assert (caught.value.status, caught.value.param) == (400, param)


@each_direction
def test_the_number_of_blocks_is_limited(caller, upstream):
    assert turns_of(sent(caller, ask(caller, *[user("Hi")] * MAX_BLOCKS), upstream))
    with pytest.raises(ApiError, match="at most 20,000"):
        write(caller, ask(caller, user(*[text("Hi")] * MAX_BLOCKS)), upstream)


@each_direction
@pytest.mark.parametrize("depth", [300, 900, 5000, 200_000])
def test_deep_nesting_is_translated_or_refused(caller, upstream, depth):
    schema = {"type": "object", "properties": {"a": "DEEP"}, "description": "x" * 70_000}
    body = ask(caller, tools=[tool(caller, schema=schema, strict=True)], **formatted(caller, schema))
    deep = json.dumps(body).replace('"DEEP"', "[" * depth + "]" * depth).encode()
    try:
        request = read_request(caller, Envelope(deep))
        outcome = b"[" * depth in write_request(request, destination(upstream)).body
    except ApiError as error:
        outcome = (error.status, error.code) == (400, "nesting_too_deep")
    assert outcome
