"""Messages, media, calls and results reach each API in an order that it accepts."""

import base64

import pytest

from tests.translation.reply_support import DIRECTIONS
from tests.translation.request_rules import assert_acceptable
from tests.translation.request_support import (
    ask,
    assistant,
    calls,
    image,
    pdf,
    refusal,
    results,
    said,
    sent,
    text,
    translate,
    turns_of,
    user,
)

each_direction = pytest.mark.parametrize(("caller", "upstream"), DIRECTIONS)
TWO_CALLS = (("a", "weather", '{"city": "Oslo"}'), ("b", "weather", '{"city": "Rome"}'))


def roles(body):
    return [message["role"] for message in body["messages"]]


def test_leading_system_and_developer_messages_become_the_instructions():
    body = ask("chat", said("system", "Be brief."), said("developer", "Be kind."), user("Hi"))
    assert sent("chat", body, "messages")["system"] == [text("Be brief."), text("Be kind.")]
    assert sent("chat", body, "responses")["instructions"] == "Be brief.\n\nBe kind."
    body = {"instructions": "Be brief.", "input": "Hi"}
    assert sent("responses", body, "chat")["messages"] == [said("system", "Be brief."), user("Hi")]


def test_a_late_system_message_stays_in_its_place():
    body = ask("messages", user("Hi"), said("system", "It is Monday."))
    assert sent("messages", body, "chat")["messages"] == body["messages"]
    assert sent("messages", body, "chat", "vllm/qwen3")["messages"] == [
        user("Hi\n\n<system>\nIt is Monday.\n</system>")
    ]


def test_a_system_message_that_has_expired_is_not_shown():
    passing = said("system", "Once.") | {"clear_at": "next_user_message"}
    first = [user("Hi"), passing]
    assert roles(sent("messages", ask("messages", *first), "chat")) == ["user", "system"]
    later = ask("messages", *first, assistant("Hello"), user("Bye"))
    assert roles(sent("messages", later, "chat")) == ["user", "assistant", "user"]


def test_two_calls_and_two_outputs_are_one_assistant_message_and_two_tool_messages():
    body = ask("responses", user("Hi"), *calls("responses", *TWO_CALLS))
    body["input"] += results("responses", ("a", "cold"), ("b", "warm"))
    assert sent("responses", body, "chat")["messages"] == [
        user("Hi"),
        calls("chat", *TWO_CALLS)[0] | {"content": ""},
        *results("chat", ("a", "cold"), ("b", "warm")),
    ]


@each_direction
def test_results_follow_their_calls_in_order_wherever_the_caller_put_them(caller, upstream):
    history = [user("Hi"), *calls(caller, *TWO_CALLS), user("Hurry")]
    body = sent(caller, ask(caller, *history, *results(caller, ("b", "warm"), ("a", "cold"))), upstream)
    assert_acceptable(upstream, body)
    assert str(body).index("cold") < str(body).index("warm") < str(body).index("Hurry")


@each_direction
def test_a_result_without_a_call_becomes_text(caller, upstream):
    body = sent(caller, ask(caller, *results(caller, ("gone", "cold"))), upstream)
    assert_acceptable(upstream, body)
    assert [turn["role"] for turn in turns_of(body)] == ["user"]
    assert "cold" in str(body)


@each_direction
@pytest.mark.parametrize("call_id", ["", "functions.weather:0", "x" * 80, "call_0"])
def test_unfit_and_repeated_ids_get_aliases_that_last_as_the_history_grows(caller, upstream, call_id):
    round_ = [*calls(caller, (call_id, "weather", "{}")), *results(caller, (call_id, "cold"))]
    short, long = (sent(caller, ask(caller, user("Hi"), *round_ * count), upstream) for count in (2, 3))
    assert_acceptable(upstream, long)
    assert turns_of(long)[:5] == turns_of(short)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [("", {}), ("null", {}), ('{"city": ', {"invalid_json": '{"city": '}), ("[1]", {"invalid_json": "[1]"})],
)
def test_arguments_that_are_no_object_leave_the_history_usable(arguments, expected):
    body = ask("chat", user("Hi"), *calls("chat", ("a", "weather", arguments)), *results("chat", ("a", "?")))
    assert sent("chat", body, "messages")["messages"][1]["content"][0]["input"] == expected


@pytest.mark.parametrize("failure", [{"is_error": True}, {"status": "failed"}])
def test_a_failed_tool_is_reported_in_words(failure):
    (answer,) = results("messages", ("a", "No such city."))
    answer["content"][0] |= failure
    body = ask("messages", user("Hi"), *calls("messages", TWO_CALLS[0]), answer)
    assert sent("messages", body, "chat")["messages"][-1]["content"] == "The tool failed.\nNo such city."


def test_pieces_of_one_message_run_on_and_two_messages_do_not():
    body = ask(
        "messages", user("Hi"), assistant(text("It is "), text("cold.")), assistant("Bye."), user("Ok")
    )
    assert sent("messages", body, "chat")["messages"][1] == assistant("It is cold.\n\nBye.")
    assert sent("messages", body, "responses")["input"][1]["content"] == "It is cold.\n\nBye."


@each_direction
def test_images_and_files_keep_their_bytes_and_addresses(caller, upstream):
    def parts(api):
        return [image(api), image(api, "https://example.com/a.png"), pdf(api)]

    body, dropped = translate(caller, ask(caller, user(*parts(caller))), upstream)
    assert (turns_of(body)[0]["content"], dropped) == (parts(upstream), ())


def test_a_file_of_text_reaches_a_model_that_takes_no_files():
    data = "data:text/plain;base64," + base64.b64encode("café".encode()).decode()
    body = ask("responses", user({"type": "input_file", "filename": "a.txt", "file_data": data}))
    assert sent("responses", body, "chat", "any")["messages"] == [
        user("<document>\n<title>a.txt</title>\ncafé\n</document>")
    ]


def test_an_image_in_a_result_follows_all_the_tool_messages():
    answers = results("messages", ("a", [image("messages")]), ("b", "warm"))
    body = sent("messages", ask("messages", user("Hi"), *calls("messages", *TWO_CALLS), *answers), "chat")
    assert roles(body) == ["user", "assistant", "tool", "tool", "user"]
    assert body["messages"][-1]["content"] == [text("Attached by the tool call a:"), image("chat")]


@pytest.mark.parametrize(
    ("part", "upstream", "model", "name"),
    [
        (image("responses"), "chat", "deepseek/deepseek-v4-pro", "images"),
        (image("responses", "https://example.com/a.png"), "chat", "ollama/gemma3", "images"),
        (image("responses", "data:image/bmp;base64,Qk0="), "messages", None, "images"),
        (pdf("responses"), "chat", "vllm/qwen3", "files"),
    ],
)
def test_what_the_model_cannot_see_is_refused_or_openly_left_out(part, upstream, model, name):
    body = ask("responses", user(part))
    assert f"`{name}`" in refusal("responses", body, upstream, model).message
    written, dropped = translate("responses", body, upstream, model, drop_fields=(name,))
    assert f"[{name[:-1]} left out]" in str(written)
    assert dropped == (name,)


def test_a_prefill_is_continued_where_the_model_can_and_refused_elsewhere():
    body = ask("messages", user("Hi"), assistant("Dear"))
    assert sent("messages", body, "chat", "ollama/gemma3")["messages"][-1] == assistant("Dear")
    assert sent("messages", body, "chat", "moonshot/kimi-k3")["messages"][-1]["partial"] is True
    continued = sent("messages", body, "chat", "vllm/qwen3")
    assert (continued["continue_final_message"], continued["add_generation_prompt"]) == (True, False)
    assert "`prefill`" in refusal("messages", body, "chat").message
    assert "`prefill`" in refusal("messages", body, "responses").message


def test_a_last_turn_of_thinking_alone_is_no_prefill():
    body = ask("messages", assistant({"type": "thinking", "thinking": "Hm.", "signature": "s"}))
    assert sent("messages", body, "chat", "moonshot/kimi-k3")["messages"] == [user("Continue.")]


def test_openai_s_last_assistant_message_is_answered_unless_it_is_marked_as_a_prefix():
    assert roles(sent("chat", ask("chat", user("Hi"), assistant("Dear ")), "messages"))[-1] == "user"
    body = ask("chat", user("Hi"), assistant("Dear ") | {"prefix": True})
    assert sent("chat", body, "messages")["messages"][-1] == assistant(text("Dear"))


def test_strict_turns_alternate():
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]}
    history = [assistant("Welcome"), user("Hi"), thought, user("Well?"), *calls("responses", TWO_CALLS[0])]
    body = ask("responses", *history, *results("responses", ("a", "cold")), user("Thanks"))
    expected = ["user", "assistant", "user", "assistant", "tool", "assistant", "user"]
    assert roles(sent("responses", body, "chat", "mistral/mistral-large-latest")) == expected


@each_direction
def test_a_conversation_without_words_still_has_a_turn(caller, upstream):
    assert len(turns_of(sent(caller, ask(caller, user("")), upstream))) == 1
