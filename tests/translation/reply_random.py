"""Seeded random replies, and what they mean."""

import json

from tests.translation.reply_readers import Gist
from tests.translation.reply_support import DONE, calling, chunk, split, streamed

WORDS = (
    "a",
    " b",
    "你好",
    "🙂",
    '"',
    "\\",
    "\n\n",
    "%s %d",
    "data: ",
    "<",
    "null",
    "\u2028",
    "event: error\n",
)


def words(rng):
    return "".join(rng.choices(WORDS, k=rng.randint(1, 8)))


def pieces(text, rng):
    return split(text, rng, rng.choice((0, 2, 9)))


def random_stream(rng):
    """A Chat stream with interleaved calls, and what it means."""
    reasoning, text = words(rng) * rng.randint(0, 1), words(rng)
    calls = [(f"c{n}", f"tool{n}", {"q": words(rng)}) for n in range(rng.choice((0, 1, 3)))]
    events = [chunk(role="assistant")]
    events += [chunk(reasoning_content=each) for each in (pieces(reasoning, rng) if reasoning else ())]
    events += [chunk(content=each) for each in pieces(text, rng)]
    queues = [pieces(json.dumps(arguments), rng) for _, _, arguments in calls]
    begun = 0
    while any(queues):
        index = rng.choice([n for n, queue in enumerate(queues[: begun + 1]) if queue])
        named = calls[index][:2] if index == begun else (None, None)
        begun = max(begun, index + 1)
        events.append(calling(index, *named, queues[index].pop(0)))
    usage = {"prompt_tokens": 90, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 64}}
    events += [chunk("stop", {"usage": usage}), DONE]
    return b"".join(events), Gist(text, reasoning, calls, "tools" if calls else "end", (90, 64, 5))


def stream_in(api, rng):
    stream, _ = random_stream(rng)
    return stream if api == "chat" else streamed([stream], "chat", api)[0]
