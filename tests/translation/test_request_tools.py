"""Tools, the choice among them, and output formats."""

import pytest

from tests.translation.reply_support import DIRECTIONS, call, completion
from tests.translation.request_support import (
    SCHEMA,
    answer_of,
    ask,
    calls,
    forcing,
    formatted,
    refusal,
    results,
    said,
    sent,
    tool,
    translate,
    user,
    write,
)
from warmgate.core.errors import ApiError

each_direction = pytest.mark.parametrize(("caller", "upstream"), DIRECTIONS)
OPEN_SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
PATCH = {
    "type": "custom",
    "name": "patch",
    "format": {"type": "grammar", "syntax": "regex", "definition": "x+"},
}


def offered(body):
    return [each.get("function", each) for each in body.get("tools", ())]


def names(body):
    return [each["name"] for each in offered(body)]


@each_direction
def test_a_schema_keeps_the_caller_s_bytes_and_its_strictness(caller, upstream):
    written = write(caller, ask(caller, tools=[tool(caller, strict=True)]), upstream)
    assert b'{"type": "object", "properties": {"city": {"type": "string"}}, "required"' in written.body
    assert b'"strict":true' in written.body
    assert written.dropped == ()


@each_direction
def test_tool_choices_keep_their_meaning(caller, upstream):
    def choices(api):
        plain = ({"type": "none"}, {"type": "any"}) if api == "messages" else ("none", "required")
        return [*plain, forcing(api, "weather")]

    bodies = (ask(caller, tools=[tool(caller)], tool_choice=each) for each in choices(caller))
    assert [sent(caller, body, upstream)["tool_choice"] for body in bodies] == choices(upstream)


def test_one_call_at_a_time():
    body = ask("chat", tools=[tool("chat")], parallel_tool_calls=False)
    choice = sent("chat", body, "messages")["tool_choice"]
    assert choice == {"type": "auto", "disable_parallel_tool_use": True}
    body = ask("messages", tools=[tool("messages")], tool_choice=choice)
    assert sent("messages", body, "responses")["parallel_tool_calls"] is False


def test_allowed_tools_narrow_the_offer():
    choice = {"type": "allowed_tools", "mode": "auto", "tools": [forcing("responses", "b")]}
    body = ask("responses", tools=[tool("responses", name) for name in "abc"], tool_choice=choice)
    assert names(sent("responses", body, "messages")) == ["b"]


def test_a_choice_that_the_model_lacks_is_made_another_way_or_refused():
    body = ask("messages", tools=[tool("messages", name) for name in "ab"])
    forced = body | {"tool_choice": forcing("messages", "b")}
    narrowed = sent("messages", forced, "chat", "llama.cpp/any")
    assert (names(narrowed), narrowed["tool_choice"]) == (["b"], "required")
    assert names(sent("messages", body | {"tool_choice": {"type": "none"}}, "chat", "ollama/any")) == []
    assert refusal("messages", forced, "chat", "ollama/any").param == "tool_choice"


@each_direction
def test_forcing_an_unknown_tool_is_an_error(caller, upstream):
    with pytest.raises(ApiError) as caught:
        write(caller, ask(caller, tools=[tool(caller)], tool_choice=forcing(caller, "other")), upstream)
    assert (caught.value.status, caught.value.param) == (400, "tool_choice")


def test_a_name_of_90_characters_has_a_stable_alias_that_the_answer_undoes():
    first, second = (f"{'a' * 30}{middle}{'z' * 59}" for middle in "12")
    history = [user("Hi"), *calls("messages", ("a", second, "{}")), *results("messages", ("a", "ok"))]
    tools = [tool("messages", first), tool("messages", second)]
    request = ask("messages", *history, tools=tools, tool_choice=forcing("messages", second))
    body = sent("messages", request, "chat")
    other, alias = names(body)
    assert other != alias
    assert len(alias) <= 64
    assert body["tool_choice"] == forcing("chat", alias)
    assert body["messages"][1]["tool_calls"][0]["function"]["name"] == alias
    assert names(sent("messages", ask("messages", tools=tools[1:]), "chat")) == [alias]
    reply = completion("tool_calls", tool_calls=[call(0, "b", alias, "{}")])
    assert answer_of(reply, write("messages", request, "chat"))["content"][0]["name"] == second


def test_a_custom_tool_is_a_function_of_one_string_and_answers_with_its_raw_input():
    past = {"type": "custom_tool_call", "call_id": "a", "name": "patch", "input": 'say "x"\n'}
    output = {"type": "custom_tool_call_output", "call_id": "a", "output": "ok"}
    request = ask("responses", user("Hi"), past, output, tools=[PATCH])
    body, dropped = translate("responses", request, "chat")
    (function,) = offered(body)
    assert function["parameters"]["required"] == ["input"]
    assert function["description"].endswith("regex grammar:\nx+")
    assert dropped == ("tools.format",)
    reply = completion("tool_calls", tool_calls=body["messages"][1]["tool_calls"])
    (item,) = answer_of(reply, write("responses", request, "chat"))["output"]
    assert past.items() <= item.items()


def test_a_custom_tool_stays_one_where_the_model_has_them():
    form = {"type": "grammar", "grammar": {"syntax": "regex", "definition": "x+"}}
    body = ask("chat", tools=[{"type": "custom", "custom": {"name": "patch", "format": form}}])
    assert sent("chat", body, "responses")["tools"] == [PATCH | {"description": ""}]


def test_tools_of_one_name_in_two_namespaces_stay_apart():
    groups = [{"type": "namespace", "name": name, "tools": [tool("responses", "run")]} for name in "ab"]
    request = ask("responses", tools=[*groups, tool("responses", "a__run")])
    in_a, in_b, plain = names(sent("responses", request, "chat"))
    assert (in_b, plain) == ("b__run", "a__run")
    reply = completion("tool_calls", tool_calls=[call(0, "c", in_a, "{}")])
    (item,) = answer_of(reply, write("responses", request, "chat"))["output"]
    assert (item["namespace"], item["name"]) == ("a", "run")


def test_tools_that_a_system_message_adds_or_removes():
    def change(kind, name):
        return {"type": f"tool_{kind}", "tool": {"type": "tool_reference", "name": name}}

    defined = {
        "type": "tool_addition",
        "tool": {"type": "tool_definition", "definition": tool("messages", "c")},
    }
    changes = said("system", defined, change("removal", "a"), change("removal", "b"), change("addition", "b"))
    body = ask("messages", user("Hi"), changes, tools=[tool("messages", name) for name in "ab"])
    assert names(sent("messages", body, "chat")) == ["b", "c"]


def test_a_tool_without_parameters_gets_an_empty_object():
    body = ask("chat", tools=[{"type": "function", "function": {"name": "now"}}])
    assert sent("chat", body, "messages")["tools"][0]["input_schema"] == {"type": "object", "properties": {}}


def test_strictness_that_the_other_vendor_would_refuse_is_dropped():
    bounded = SCHEMA | {"properties": {"city": {"type": "string", "maxLength": 9}}}
    body, dropped = translate(
        "chat", ask("chat", tools=[tool("chat", schema=bounded, strict=True)]), "messages"
    )
    assert (body["tools"], dropped) == ([tool("messages", schema=bounded)], ("tools.strict",))
    optional = tool("messages", schema=SCHEMA | {"required": []}, strict=True)
    assert translate("messages", ask("messages", tools=[optional]), "chat")[1] == ("tools.strict",)


def test_alternatives_at_the_root_of_a_schema_are_told_to_claude_in_words():
    by_id = {"properties": {"by": {"const": "id"}, "id": {"type": "integer"}}, "required": ["id"]}
    schema = {"oneOf": [by_id, {"properties": {"by": {"const": "name"}}}]}
    body, dropped = translate("chat", ask("chat", tools=[tool("chat", schema=schema)]), "messages")
    assert body["tools"][0]["input_schema"] == {
        "type": "object",
        "properties": {"by": {"anyOf": [{"const": "id"}, {"const": "name"}]}, "id": {"type": "integer"}},
    }
    assert '"required": ["id"]' in body["tools"][0]["description"]
    assert dropped == ("tools.parameters",)


@each_direction
def test_an_output_schema_takes_the_upstream_s_own_field(caller, upstream):
    body, dropped = translate(caller, ask(caller, **formatted(caller, strict=True)), upstream)
    expected = formatted(upstream, name="answer" if caller == "messages" else "place", strict=True)
    assert expected.items() <= body.items()
    assert dropped == ()


def test_a_model_without_schemas_answers_through_a_forced_tool():
    request = ask("responses", **formatted("responses"))
    body = sent("responses", request, "chat", "deepseek/deepseek-v4-flash")
    assert offered(body)[0]["parameters"] == SCHEMA
    assert body["tool_choice"] == forcing("chat", "final_answer")
    assert body["thinking"] == {"type": "disabled"}
    reply = completion("tool_calls", tool_calls=[call(0, "a", "final_answer", '{"city":"Oslo"}')])
    (item,) = answer_of(reply, write("responses", request, "chat", "deepseek/deepseek-v4-flash"))["output"]
    assert item["content"][0]["text"] == '{"city":"Oslo"}'


def test_the_answer_s_tool_leaves_the_caller_s_tools_usable():
    request = ask("chat", tools=[tool("chat", "final_answer")], **formatted("chat", OPEN_SCHEMA))
    body = sent("chat", request, "messages")
    assert body["tool_choice"] == {"type": "any"}
    assert len(set(names(body))) == 2


def test_an_open_schema_is_closed_for_a_claude_that_cannot_be_forced():
    schema = {"type": "object", "properties": {"places": {"type": "array", "items": OPEN_SCHEMA}}}
    body = sent("chat", ask("chat", **formatted("chat", schema)), "messages", "anthropic/claude-opus-5-5")
    closed = body["output_config"]["format"]["schema"]
    assert closed["additionalProperties"] is False
    assert closed["properties"]["places"]["items"] == OPEN_SCHEMA | {"additionalProperties": False}


@pytest.mark.parametrize("schema", [{"type": "array"}, {"enum": ["a"]}, {"anyOf": [{"type": "string"}]}])
def test_a_schema_that_is_no_object_cannot_become_a_tool(schema):
    body = ask("responses", **formatted("responses", schema))
    assert refusal("responses", body, "chat", "deepseek/deepseek-v4-flash").param == "text.format"


def test_any_json_object():
    body = ask("chat", said("system", "Use JSON."), user("Hi"), response_format={"type": "json_object"})
    written = sent("chat", body, "responses")
    assert written["text"] == {"format": {"type": "json_object"}}
    assert written["input"][0]["content"] == "Use JSON."
    assert sent("chat", body, "messages")["tools"][0]["input_schema"] == {"type": "object"}
