"""Token counts without a tokenizer."""

import base64
import struct

import pytest

from tests.translation.reply_support import APIS
from tests.translation.request_support import ask, calls, envelope, image, pdf, results, tool, user
from warmgate.dialects.translation.requests import estimate_tokens, read_request

SENTENCE = "The quick brown fox jumps over the lazy dog. "  # ten tokens: nine words and a full stop


def estimate(*turns, api="chat", **fields):
    return estimate_tokens(read_request(api, envelope(ask(api, *turns, **fields))))


def picture(head):
    url = "data:image/png;base64," + base64.b64encode(head).decode()
    return estimate(user(image("chat", url))) - estimate(user(""))


def test_prose_is_about_a_token_a_word():
    assert estimate(user(SENTENCE * 100)) == pytest.approx(1000, rel=0.15)


def test_chinese_costs_more_for_each_character():
    assert estimate(user("今天天气很好" * 100)) > 2.5 * estimate(user((SENTENCE * 100)[:600]))


def test_each_api_gives_the_same_count():
    def count(api):
        past = [*calls(api, ("a", "weather", '{"city": "Oslo"}')), *results(api, ("a", SENTENCE))]
        return estimate(user(SENTENCE), *past, api=api, tools=[tool(api)])

    assert len(set(map(count, APIS))) == 1


def test_tools_results_and_files_count():
    base = estimate()
    assert estimate(tools=[tool("chat", description=SENTENCE * 100)]) > base + 900
    assert estimate(*results("chat", ("a", SENTENCE * 100))) > base + 800
    assert estimate(user(pdf("chat"))) > base + 1000


@pytest.mark.parametrize(
    "head",
    [
        b"\x89PNG" + bytes(12) + struct.pack(">II", 300, 250),
        b"GIF89a" + struct.pack("<HH", 300, 250),
        b"\xff\xd8\xff\xe0\x00\x04ab\xff\xc0\x00\x11\x08" + struct.pack(">HH", 250, 300),
    ],
)
def test_an_image_counts_by_its_pixels_and_not_its_bytes(head):
    assert picture(head + bytes(100_000)) == 101


@pytest.mark.parametrize("head", [b"", b"\x89PNG", b"\xff\xd8\xff\xe0\xff\xff", b"\x89PNG" + b"\xff" * 20])
def test_an_image_of_unknown_or_huge_size_counts_as_the_largest(head):
    assert picture(head) == 1600
