"""The shapes in which Claude Code 2.1 and Codex 0.177 send the second turn of a task."""

import pytest

from tests.translation.request_rules import assert_acceptable
from tests.translation.request_support import (
    MARK,
    ask,
    assistant,
    calls,
    image,
    results,
    said,
    sent,
    text,
    tool,
    translate,
    user,
    write,
)
from warmgate.dialects.translation.sealing import Opaque, seal

SEALED = seal(Opaque("up", "chat", {}))
READS = (("a", "read", '{"path": "a.txt"}'), ("b", "read", '{"path": "b.png"}'))
SELF_HOSTED = ("any", "ollama/qwen3", "vllm/qwen3-32b")
GRAMMAR = {"type": "grammar", "syntax": "lark", "definition": "start: /.+/"}


def claude_code(token="1", **changes):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": SEALED}
    (answers,) = results("messages", ("b", [image("messages")]), ("a", "blue"))
    answers["content"][-1]["cache_control"] = MARK
    body = ask(
        "messages",
        user(text("A reminder."), text("Read both.")),
        said("system", "You are in /project.") | {"output_config": {"effort": "medium"}},
        assistant(thought, *calls("messages", *READS)[0]["content"]),
        answers,
        system=[text(f"x-anthropic-billing-header: token={token};"), text("Help.", cache_control=MARK)],
        tools=[tool("messages", "read"), tool("messages", "later", defer_loading=True)],
        metadata={"user_id": "ann"},
        max_tokens=128_000,
        thinking={"type": "adaptive", "display": "omitted"},
        context_management={"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
        output_config={"effort": "medium"},
        stream=True,
    )
    return body | changes


def codex(*first, **changes):
    body = ask(
        "responses",
        *first,
        said("developer", text("Help.", type="input_text")) | {"type": "message", "id": "msg_1"},
        user(text("You are in /project.", type="input_text")),
        user(text("Read both.", type="input_text")),
        {"type": "reasoning", "summary": [], "content": None, "encrypted_content": SEALED},
        *calls("responses", *READS),
        *results("responses", ("a", "blue"), ("b", [image("responses") | {"detail": "original"}])),
        tool_choice="auto",
        parallel_tool_calls=True,
        reasoning={"summary": "auto"},
        store=False,
        stream=True,
        include=["reasoning.encrypted_content"],
        prompt_cache_key="k",
        client_metadata={"turn": "2"},
    )
    return body | changes


def namespace(name, *tools):
    return {"type": "namespace", "name": name, "description": "Tools.", "tools": list(tools)}


READ = tool("responses", "read", strict=False)
PATCH = {"type": "custom", "name": "patch", "format": GRAMMAR}
SEARCH = {"type": "web_search", "external_web_access": False}
IN_THE_INPUT = {
    "type": "additional_tools",
    "role": "developer",
    "tools": [namespace("functions", READ, PATCH)],
}
# Codex shapes a request by the model's name: one that it does not know, GPT-5.5, and GPT-6.
CODEX_FORMS = [
    (codex(tools=[READ, namespace("goals", tool("responses", "get")), SEARCH]), ["read", "goals__get"]),
    (
        codex(
            tools=[READ, PATCH, {"type": "tool_search", "execution": "client"}, SEARCH],
            text={"verbosity": "low"},
        ),
        ["read", "patch"],
    ),
    (codex(IN_THE_INPUT, reasoning={"effort": "medium", "context": "all_turns"}), ["read", "patch"]),
]


def tool_names(body):
    return [each.get("function", each)["name"] for each in body["tools"]]


@pytest.mark.parametrize("upstream", ["chat", "responses"])
@pytest.mark.parametrize("model", [*SELF_HOSTED, "openai/gpt-4.1", "openai/gpt-5.5"])
@pytest.mark.parametrize("changes", [{}, {"thinking": {"type": "enabled", "budget_tokens": 31_999}}])
def test_claude_code_is_never_refused(upstream, model, changes):
    body, dropped = translate("messages", claude_code(**changes), upstream, model)
    assert tool_names(body) == ["read", "later"]
    assert {"metadata", "context_management", "cache_control"} <= set(dropped)
    if model.startswith("openai"):
        assert_acceptable(upstream, body)


def test_claude_code_s_turn_suits_a_chat_template():
    messages = sent("messages", claude_code(), "chat", "vllm/qwen3-32b")["messages"]
    assert [each["role"] for each in messages] == ["system", "user", "assistant", "tool", "tool", "user"]
    assert messages[0]["content"] == "Help."
    assert (messages[2]["reasoning"], messages[3]["content"]) == ("Hm.", "blue")


@pytest.mark.parametrize("upstream", ["chat", "responses"])
def test_a_changing_billing_token_does_not_change_the_prompt(upstream):
    first, second = (write("messages", claude_code(token), upstream) for token in "12")
    assert first.body == second.body
    assert "system.billing_header" in first.dropped


@pytest.mark.parametrize(
    ("upstream", "model"),
    [
        *((api, model) for api in ("chat", "messages") for model in SELF_HOSTED),
        ("chat", "openai/gpt-5.5"),
        ("messages", "anthropic/claude-haiku-4-5"),
        ("messages", "anthropic/claude-opus-5-5"),
    ],
)
@pytest.mark.parametrize(("request_", "names"), CODEX_FORMS)
def test_codex_is_never_refused(upstream, model, request_, names):
    body, dropped = translate("responses", request_, upstream, model)
    assert tool_names(body) == names
    assert ("tools.web_search" in dropped) == ("tools" in request_)
    if model not in SELF_HOSTED:
        assert_acceptable(upstream, body)
