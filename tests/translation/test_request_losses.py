"""A hint is dropped and listed. What would change the answer is refused by name."""

import pytest

from tests.translation.reply_support import APIS, DIRECTIONS
from tests.translation.request_support import (
    MARK,
    ask,
    assistant,
    image,
    refusal,
    sent,
    text,
    tool,
    translate,
    user,
    write,
)

each_direction = pytest.mark.parametrize(("caller", "upstream"), DIRECTIONS)


def others(api):
    return [each for each in APIS if each != api]


@pytest.mark.parametrize(
    ("caller", "fields", "name"),
    [
        ("chat", {"user": "ann"}, "user"),
        ("chat", {"store": True}, "store"),
        ("chat", {"seed": 1}, "seed"),
        ("chat", {"service_tier": "flex"}, "service_tier"),
        ("chat", {"prediction": {"type": "content", "content": "Hi"}}, "prediction"),
        ("chat", {"verbosity": "low"}, "verbosity"),
        ("chat", {"messages": [user("Hi") | {"name": "ann"}]}, "messages.name"),
        (
            "chat",
            {"messages": [user(text("Hi", prompt_cache_breakpoint={"mode": "explicit"}))]},
            "prompt_cache_breakpoint",
        ),
        ("responses", {"truncation": "auto"}, "truncation"),
        ("responses", {"include": ["web_search_call.results"]}, "include"),
        ("responses", {"reasoning": {"context": "all_turns"}}, "reasoning.context"),
        ("responses", {"input": [user("Hi"), {"type": "web_search_call"}]}, "input.web_search_call"),
        (
            "responses",
            {"tools": [tool("responses", output_schema={"type": "object"})]},
            "tools.output_schema",
        ),
        ("responses", {"tools": [tool("responses", **{"async": True})]}, "tools.async"),
        ("messages", {"metadata": {"user_id": "ann"}}, "metadata"),
        ("messages", {"top_k": 5}, "top_k"),
        ("messages", {"fallbacks": "default"}, "fallbacks"),
        ("messages", {"system": [text("Be brief.", cache_control=MARK)]}, "cache_control"),
        ("messages", {"tools": [tool("messages", defer_loading=True)]}, "tools.defer_loading"),
        (
            "messages",
            {"tools": [tool("messages", input_examples=[{"city": "Oslo"}])]},
            "tools.input_examples",
        ),
        ("messages", {"messages": [assistant({"type": "fallback"}), user("Hi")]}, "content.fallback"),
    ],
)
def test_a_hint_is_dropped_and_listed(caller, fields, name):
    for upstream in others(caller):
        body, dropped = translate(caller, ask(caller, **fields), upstream, "any")
        assert dropped == (name,)
        assert name not in body or body[name] is False


@pytest.mark.parametrize(
    ("caller", "fields", "name"),
    [
        ("chat", {"n": 2}, "n"),
        ("chat", {"logprobs": True}, "logprobs"),
        ("chat", {"logit_bias": {"5": 1}}, "logit_bias"),
        ("chat", {"modalities": ["text", "audio"]}, "modalities"),
        ("chat", {"web_search_options": {}}, "web_search_options"),
        ("chat", {"functions": [{"name": "a"}]}, "functions"),
        ("chat", {"invented": False}, "invented"),
        ("chat", {"messages": [user({"type": "input_audio"})]}, "content.input_audio"),
        ("chat", {"messages": [user({"type": "file", "file": {"file_id": "f"}})]}, "content.file_id"),
        ("responses", {"tools": [{"type": "web_search"}]}, "tools.web_search"),
        ("responses", {"include": ["message.output_text.logprobs"]}, "logprobs"),
        ("responses", {"reasoning": {"mode": "pro"}}, "reasoning.mode"),
        ("responses", {"input": [{"type": "compaction", "encrypted_content": "x"}]}, "input.compaction"),
        ("messages", {"tools": [{"type": "bash_20250124", "name": "bash"}]}, "tools.bash"),
        ("messages", {"mcp_servers": [{"name": "a"}]}, "mcp_servers"),
        ("messages", {"inference_geo": "us"}, "inference_geo"),
        ("messages", {"messages": [user({"type": "container_upload"})]}, "content.container_upload"),
    ],
)
def test_what_changes_the_answer_is_refused_unless_the_profile_drops_it(caller, fields, name):
    for upstream in others(caller):
        body = ask(caller, **fields)
        error = refusal(caller, body, upstream)
        assert error.param.startswith(*fields)
        assert f"add `{name}` to `drop_fields`" in error.message
        assert translate(caller, body, upstream, drop_fields=(name,))[1] == (name,)


def test_fields_at_their_defaults_are_neither_listed_nor_refused():
    idle = {"n": 1, "logprobs": False, "logit_bias": {}, "modalities": ["text"], "audio": None, "top_p": 1}
    assert translate("chat", ask("chat", **idle, presence_penalty=0, tools=[]), "messages")[1] == ()


@pytest.mark.parametrize(
    "fields",
    [
        {"previous_response_id": "resp_1"},
        {"conversation": "conv_1"},
        {"prompt": {"id": "pmpt_1"}},
        {"background": True},
        {"input": [{"type": "item_reference", "id": "msg_1"}]},
    ],
)
def test_stored_state_is_refused_whatever_the_profile_says(fields):
    body = ask("responses", **fields)
    assert refusal("responses", body, "chat", drop_fields=("*",)).param.startswith(*fields)


@each_direction
def test_a_field_is_passed_if_the_profile_names_it(caller, upstream):
    body, dropped = translate(caller, ask(caller, x_min_p=0.5), upstream, pass_fields=("x_*",))
    assert (body["x_min_p"], dropped) == (0.5, ())


@pytest.mark.parametrize("name", ["previous_response_id", "instructions", "max_output_tokens"])
def test_no_pattern_passes_a_field_that_the_gateway_writes_or_guards(name):
    body = ask("chat", max_tokens=50, **{name: "x"})
    assert refusal("chat", body, "responses", pass_fields=("*",)).param == name


def test_a_wildcard_ends_refusals_and_takes_nothing_else_away():
    body = ask("chat", user(image("chat")), tools=[tool("chat")], temperature=0.5, max_tokens=9)
    assert translate("chat", body | {"n": 2}, "messages", drop_fields=("*",)) == (
        sent("chat", body, "messages"),
        ("n",),
    )


def test_an_exact_name_withholds_a_field_unless_the_api_demands_it():
    body = ask("chat", temperature=0.5, max_tokens=9)
    written, dropped = translate("chat", body, "messages", drop_fields=("temperature", "max_tokens", "model"))
    assert (set(written), dropped) == ({"model", "messages", "max_tokens"}, ("temperature",))


def test_the_list_fits_in_a_header():
    odd = {f"{number}\r\né{'x' * 200}": 1 for number in range(100)}
    dropped = write("chat", ask("chat", **odd), "messages", drop_fields=("*",)).dropped
    header = ", ".join(dropped)
    assert (len(dropped), dropped[-1]) == (32, "...")
    assert header.isascii()
    assert header.isprintable()
    assert len(header) < 2200


def test_the_limit_on_output_is_fitted_to_the_model():
    body, dropped = translate("messages", ask("messages", max_tokens=64_000), "chat")
    assert (body["max_completion_tokens"], dropped) == (32_768, ("max_tokens",))
    assert sent("messages", ask("messages", max_tokens=1), "responses")["max_output_tokens"] == 16
    assert sent("chat", ask("chat"), "messages")["max_tokens"] == 16_384
    assert sent("chat", ask("chat"), "messages", default_max_tokens=99)["max_tokens"] == 99
    assert sent("chat", ask("chat", max_tokens=5, max_completion_tokens=7), "messages")["max_tokens"] == 7


def test_stop_sequences():
    assert sent("chat", ask("chat", stop="END"), "messages")["stop_sequences"] == ["END"]
    assert sent("messages", ask("messages", stop_sequences=["END"]), "chat")["stop"] == ["END"]
    assert (
        refusal("messages", ask("messages", stop_sequences=list("abcde")), "chat").param == "stop_sequences"
    )
    assert refusal("chat", ask("chat", stop="END"), "responses").param == "stop"
    assert refusal("chat", ask("chat", stop="\n"), "messages").param == "stop"


def test_sampling_toward_claude():
    body, dropped = translate("chat", ask("chat", temperature=0, top_p=0.5), "messages")
    assert (body["temperature"], dropped) == (0, ("top_p",))
    assert refusal("chat", ask("chat", temperature=1.5), "messages").param == "temperature"


def test_a_chat_upstream_is_asked_for_a_stream_s_usage():
    body = ask("messages", stream=True)
    assert sent("messages", body, "chat")["stream_options"] == {"include_usage": True}
    assert "stream_options" not in sent("messages", body, "chat", stream_usage=False)


def test_the_reply_is_told_what_the_request_asked():
    body = ask("chat", stream=True, stream_options={"include_usage": True}, stop=["END"])
    written = write("chat", body, "messages", betas=("a-1", "b-2"))
    terms = written.terms("ab12", 7)
    assert (terms.include_usage, terms.stop_sequences, terms.unique, terms.created) == (
        True,
        ("END",),
        "ab12",
        7,
    )
    assert written.headers == b"anthropic-beta: a-1,b-2\r\n"
