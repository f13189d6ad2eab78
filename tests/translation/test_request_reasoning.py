"""Efforts and budgets, and opaque fields, which return only to their issuer."""

import json

import pytest

from tests.translation.reply_support import APIS, DIRECTIONS, call, completion
from tests.translation.request_support import (
    answer_of,
    ask,
    assistant,
    calls,
    envelope,
    formatted,
    results,
    said,
    sent,
    text,
    tool,
    translate,
    turns_of,
    user,
    write,
)
from warmgate.dialects.translation.requests import without_sealed
from warmgate.dialects.translation.sealing import SEAL, Opaque, seal, unseal

each_direction = pytest.mark.parametrize(("caller", "upstream"), DIRECTIONS)
ON = {"type": "enabled", "budget_tokens": 2000}
CALL = ("a", "weather", "{}")
THINKING = [
    {"type": "thinking", "thinking": "First.", "signature": "SECRET/1+="},
    {"type": "redacted_thinking", "data": "SECRET2"},
    {"type": "thinking", "thinking": "Second.", "signature": "SECRET3"},
]
ENCRYPTED = {
    "type": "reasoning",
    "id": "rs_1",
    "summary": [{"type": "summary_text", "text": "Hm."}],
    "encrypted_content": "SECRET",
}
DETAILS = [{"type": "reasoning.encrypted", "data": "SECRET1"}]
EXTRA = {"google": {"thought_signature": "SECRET2"}}
REPLIES = {
    "messages": {
        "type": "message",
        "content": [*THINKING, *calls("messages", CALL)[0]["content"]],
        "stop_reason": "tool_use",
    },
    "responses": {"status": "completed", "output": [ENCRYPTED, *calls("responses", CALL)]},
    "chat": completion(
        "tool_calls", reasoning_details=DETAILS, tool_calls=[call(0, *CALL, extra_content=EXTRA)]
    ),
}


def second_turn(caller, upstream):
    """The request of a caller who sends back the answer that it got from the upstream `up`."""
    fields = {"tools": [tool(caller)]}
    fields |= {
        "chat": {"reasoning_effort": "low"},
        "responses": {"reasoning": {"effort": "low"}},
        "messages": {"thinking": ON},
    }[caller]
    answer = answer_of(REPLIES[upstream], write(caller, ask(caller, **fields), upstream))
    if caller == "messages":
        past = [assistant(*answer["content"])]
    else:
        past = [answer["choices"][0]["message"]] if caller == "chat" else answer["output"]
    return ask(caller, user("Hi"), *past, *results(caller, ("a", "cold")), **fields)


@each_direction
def test_opaque_fields_return_to_their_issuer_unchanged(caller, upstream):
    body, dropped = translate(caller, second_turn(caller, upstream), upstream)
    past = turns_of(body)[1]
    if upstream == "messages":
        assert past["content"] == REPLIES["messages"]["content"]
        assert body["thinking"]["type"] == "enabled"
    elif upstream == "responses":
        assert past == ENCRYPTED
        assert body["include"] == ["reasoning.encrypted_content"]
    else:
        assert (past["reasoning_details"], past["tool_calls"][0]["extra_content"]) == (DETAILS, EXTRA)
    assert "reasoning_history" not in dropped


@each_direction
def test_no_other_upstream_is_sent_them(caller, upstream):
    request = second_turn(caller, upstream)
    for api in (each for each in APIS if each != caller):
        written = write(caller, request, api, issuer="other" if api == upstream else "up")
        assert b"SECRET" not in written.body
        assert SEAL.encode() not in written.body
        assert "reasoning_history" in written.dropped


@each_direction
def test_a_request_that_is_passed_on_loses_its_seals_and_keeps_its_calls(caller, upstream):
    cleaned = without_sealed(caller, envelope(second_turn(caller, upstream) | {"invented": 1}))
    assert SEAL.encode() not in cleaned
    body = json.loads(cleaned)
    assert (body["invented"], len(turns_of(body))) == (1, 3)
    assert "weather" in str(turns_of(body)[1])


@pytest.mark.parametrize(
    ("caller", "past"),
    [
        ("messages", assistant(*THINKING, text("Hello"))),
        ("responses", ENCRYPTED),
        ("chat", assistant("Hello") | {"reasoning_details": DETAILS}),
    ],
)
def test_a_vendor_s_own_tokens_are_passed_on_and_never_translated(caller, past):
    body = ask(caller, user("Hi"), past, user(f"{SEAL} is only a word here"))
    assert without_sealed(caller, envelope(body)) is None
    for api in (each for each in APIS if each != caller):
        assert b"SECRET" not in write(caller, body, api).body


def test_thinking_stops_when_an_open_turn_loses_its_signed_block():
    edits = [{"type": "clear_thinking_20251015"}, {"type": "clear_tool_uses_20250919"}]
    request = second_turn("messages", "chat") | {"context_management": {"edits": edits}}
    body = json.loads(without_sealed("messages", envelope(request)))
    assert "thinking" not in body
    assert body["context_management"] == {"edits": edits[1:]}
    request["messages"] += [assistant("Cold."), user("Thanks")]
    assert json.loads(without_sealed("messages", envelope(request)))["thinking"] == ON
    translated, dropped = translate("chat", second_turn("chat", "responses"), "messages")
    assert "thinking" not in translated
    assert "reasoning_effort" in dropped


def test_a_message_of_sealed_thinking_alone_goes_with_it():
    thought = {"type": "thinking", "thinking": "", "signature": seal(Opaque("up", "chat", {}))}
    body = ask("messages", user("Hi"), assistant(thought), user("Well?"))
    assert json.loads(without_sealed("messages", envelope(body)))["messages"] == [user("Hi"), user("Well?")]


@pytest.mark.parametrize(
    ("upstream", "payload"), [("messages", {"signature": "s"}), ("responses", {"encrypted_content": "e"})]
)
def test_reasoning_that_led_to_nothing_is_left_out(upstream, payload):
    past = assistant("") | {"reasoning_details": [{"data": seal(Opaque("up", upstream, payload))}]}
    body, dropped = translate("chat", ask("chat", user("Hi"), past, user("Well?")), upstream)
    assert {turn["role"] for turn in turns_of(body)} == {"user"}
    assert dropped == ("reasoning_history",)


def test_a_seal_gives_only_the_fields_that_belong_in_it():
    token = seal(Opaque("up", "responses", {"encrypted_content": "e", "id": 5, "type": "item_reference"}))
    past = assistant({"type": "redacted_thinking", "data": token}, text("Hello"))
    item = sent("messages", ask("messages", user("Hi"), past, user("Ok")), "responses")["input"][1]
    assert item == {"type": "reasoning", "summary": [], "encrypted_content": "e"}


@pytest.mark.parametrize("rest", ["", "é", "e30", "A", seal(Opaque("up", "chat", {}))[len(SEAL) : -5]])
def test_a_damaged_seal_is_no_seal(rest):
    assert unseal(SEAL + rest) is None


@pytest.mark.parametrize(
    ("model", "wanted", "given"),
    [
        ("openai/gpt-5.2", "none", "none"),
        ("openai/gpt-5.2", "minimal", "low"),
        ("openai/gpt-5.2", "max", "xhigh"),
        ("openai/gpt-5", "none", "minimal"),
        ("openai/gpt-4.1", "high", None),
        ("deepseek/deepseek-v4-flash", "medium", "high"),
    ],
)
def test_an_effort_becomes_the_model_s_nearest(model, wanted, given):
    body, dropped = translate("responses", ask("responses", reasoning={"effort": wanted}), "chat", model)
    assert body.get("reasoning_effort") == given
    assert bool(dropped) == (given != wanted)


@pytest.mark.parametrize(("budget", "effort"), [(1024, "low"), (10_000, "medium"), (31_999, "high")])
def test_a_budget_becomes_an_effort(budget, effort):
    body = ask("messages", thinking=ON | {"budget_tokens": budget})
    assert sent("messages", body, "responses")["reasoning"] == {"effort": effort, "summary": "auto"}


@pytest.mark.parametrize(
    ("limit", "expected"), [(None, (32_768, 16_384)), (4000, (4000, 3000)), (1000, (1000, None))]
)
def test_an_effort_becomes_a_budget_that_leaves_room_for_the_answer(limit, expected):
    body, dropped = translate("chat", ask("chat", reasoning_effort="high", max_tokens=limit), "messages")
    assert (body["max_tokens"], body.get("thinking", {}).get("budget_tokens")) == expected
    assert dropped == (() if expected[1] else ("reasoning_effort",))


def test_adaptive_thinking():
    body = sent("chat", ask("chat", reasoning_effort="max"), "messages", "anthropic/claude-opus-5-5")
    assert (body["thinking"]["type"], body["output_config"]) == ("adaptive", {"effort": "max"})
    off = ask("chat", reasoning_effort="none")
    assert sent("chat", off, "messages", "anthropic/claude-opus-5")["thinking"] == {"type": "disabled"}
    body, dropped = translate("chat", off, "messages", "anthropic/claude-opus-5-5")
    assert (body.get("thinking"), body["output_config"], dropped) == (
        None,
        {"effort": "low"},
        ("reasoning_effort",),
    )


def test_thinking_gives_way_to_a_forced_call_and_sampling_to_thinking():
    body = ask("chat", tools=[tool("chat")], reasoning_effort="low", temperature=0.5)
    assert translate("chat", body, "messages")[1] == ("temperature",)
    assert translate("chat", body | {"tool_choice": "required"}, "messages")[1] == ("reasoning_effort",)


def test_newer_gpt_models_reason_beside_tools_only_through_responses():
    body = ask("messages", tools=[tool("messages")], thinking=ON)
    written, dropped = translate("messages", body, "chat", "openai/gpt-5.6-sol")
    assert (written["reasoning_effort"], dropped) == ("none", ("thinking",))
    assert sent("messages", body, "responses", "openai/gpt-5.6-sol")["reasoning"]["effort"] == "low"
    assert sent("messages", body | {"tools": []}, "chat", "openai/gpt-5.6-sol")["reasoning_effort"] == "low"


@pytest.mark.parametrize("is_on", [True, False])
def test_each_switch_for_thinking(is_on):
    body = ask("messages", thinking=ON if is_on else None)
    kind = "enabled" if is_on else "disabled"
    assert sent("messages", body, "chat", "deepseek/deepseek-v4-flash")["thinking"] == {"type": kind}
    assert sent("messages", body, "chat", "qwen/qwen-plus")["enable_thinking"] is is_on
    assert sent("messages", body, "chat", "vllm/qwen3")["chat_template_kwargs"]["enable_thinking"] is is_on


def test_settings_that_change_within_the_conversation_win():
    change = said("system", "Think.") | {"output_config": {"effort": "high"}}
    body = ask("messages", user("Hi"), change, output_config={"effort": "low"})
    assert sent("messages", body, "responses")["reasoning"] == {"effort": "high"}
    update = {"type": "configuration_update", "reasoning": {"effort": "high"}, **formatted("responses")}
    clock = {"type": "current_time_reminder", "current_time": "2026-01-02T03:04:05Z"}
    body = ask("responses", user("Hi"), update, clock, reasoning={"effort": "low"})
    written = sent("responses", body, "chat", "openai/gpt-5.2")
    assert (written["reasoning_effort"], written["response_format"]["type"]) == ("high", "json_schema")
    assert written["messages"][-1] == said("system", "The time is 2026-01-02T03:04:05Z.")


def test_past_reasoning_is_sent_as_text_where_the_model_reads_it():
    def past(model, *thoughts):
        turn = assistant(*thoughts, *calls("messages", CALL)[0]["content"])
        body = ask("messages", user("Hi"), turn, *results("messages", ("a", "cold")))
        message = sent("messages", body, "chat", model)["messages"][1]
        return {name: value for name, value in message.items() if name.startswith("reasoning")}

    assert past("vllm/qwen3", *THINKING) == {"reasoning": "First.\n\nSecond."}
    assert past("openai/gpt-4.1", *THINKING) == {}
    assert past("deepseek/deepseek-v4-flash") == {"reasoning_content": " "}


def test_gemini_gets_a_stand_in_for_a_call_that_it_did_not_sign():
    body = ask("responses", user("Hi"), *calls("responses", CALL), *results("responses", ("a", "cold")))
    (made,) = sent("responses", body, "chat", "gemini/gemini-3-pro")["messages"][1]["tool_calls"]
    assert made["extra_content"] == {"google": {"thought_signature": "skip_thought_signature_validator"}}
