"""Streams and texts for the shaping tests."""

import json
from itertools import pairwise

from tests.support import samples
from warmgate.dialects.sse import event_data
from warmgate.structured.shaping import Options, Stamp, StreamShaper, shaped_reply

STAMP = Stamp("team-a", "trace-1", "stream-1")
CHUNKS = Options(400)
BLOCKS = Options(blocks=True)
BOTH = Options(400, True)
STREAMS = {
    "chat": samples.chat_stream,
    "messages": samples.messages_stream,
    "responses": samples.responses_stream,
}
REPLIES = {"chat": samples.completion, "messages": samples.message, "responses": samples.response}

CODE = "```python\nprint('One. Two.')\n\nx = a | b\n```\n"
TABLE = "| Name | Note |\n|---|:-:|\n| A. B | Yes. No \\| maybe |\n"
ANSWER = f"<think>\nHm. Yes.\n</think>\n\nDr. Li won. 好🙂。\n{CODE}\n{TABLE}\nSee ![a cat](cat.png) now."
_FRAGMENTS = (
    *("Hello", "word", "The", "Dr.", "U.S.", "etc.", "3.14", "1. ", "J.", "你好", "🙂", "x" * 30, "y" * 90),
    *(" ", " ", " ", "\n", "\n", "\n\n", "\r\n", ". ", ".", "...", "!", "?", "。", "！", "，", ", ", "……"),
    *(
        '"',
        "“",
        "”",
        "(",
        ")",
        "**",
        "*",
        "`",
        "``",
        "```",
        "\n```\n",
        "\n~~~sh\n",
        "> ",
        "- ",
        "# ",
        "|",
        " | ",
    ),
    *("\n|-|-|\n", "\na | b\n", "![a](b)", "![", "<think>", "</think>", CODE, TABLE),
)


def random_text(chance):
    return chance.choice(("", "", "<think>")) + "".join(chance.choices(_FRAGMENTS, k=chance.randrange(60)))


def cut(whole, chance, mean=4):
    places = sorted(chance.sample(range(len(whole)), len(whole) // mean))
    return [whole[start:end] for start, end in pairwise((0, *places, len(whole))) if end > start]


def shaped(pieces, api="chat", options=CHUNKS, stamp=STAMP):
    shaper = StreamShaper(api, options, stamp, 1.0)
    return b"".join(shaper.feed(piece, 0.0) for piece in pieces) + shaper.finish()


def events(stream):
    return [json.loads(data) for data in event_data(stream) if data != b"[DONE]"]


def texts(stream, index=0):
    choices = [choice for event in events(stream) for choice in event.get("choices", ())]
    found = [choice["delta"].get("content") for choice in choices if choice["index"] == index]
    return [text for text in found if text and isinstance(text, str)]


def streamed_blocks(stream):
    return [block for event in events(stream) for block in event.get("blocks", ())]


def whole_blocks(text, api="chat", stamp=STAMP):
    return json.loads(shaped_reply(api, json.dumps(REPLIES[api](text)).encode(), BLOCKS, stamp))["blocks"]
