"""A scripted embedder and judge, and questions that only one tier matches."""

import json
import math

from tests.support import samples
from tests.support.calling import ADMIN, eventually
from tests.support.samples import CHAT, MESSAGES, RESPONSES

CACHED = {"en": "How do I reset my password?", "zh": "怎么重置我的密码？"}
VARIANTS = {
    "normalized": {"en": "please, how do i  reset my password", "zh": "请问怎么重置我的密码呀"},
    "fuzzy": {"en": "How do I reset my pasword?", "zh": "怎么重置我的蜜码？"},
    "semantic": {"en": "What is the way to reset my password?", "zh": "有什么方法可以重置我的密码？"},
}
QUESTION, POLITE, TYPO, REWORDED = CACHED["en"], *(each["en"] for each in VARIANTS.values())


def hit(tier):
    return f"warmgate; hit; detail={tier}"


def request(path, text, **fields):
    if path == RESPONSES:
        return {"model": "m", "input": text, **fields}
    return samples.ask(text, **({"max_tokens": 50} if path == MESSAGES else {}) | fields)


def say(gateway, text, headers=None, path=CHAT, **fields):
    return gateway.post(request(path, text, **fields), path, headers)


def peek(gateway, text, headers=None, **fields):
    """The tier that would answer, if any. Nothing goes upstream."""
    reply = say(gateway, text, {"cache-control": "only-if-cached", **(headers or {})}, **fields)
    assert reply.status in (200, 504), reply.body
    return reply.cache.rpartition("=")[2] if reply.status == 200 else None


def store(gateway, text, headers=None, **fields):
    """Returns once the question's vector, which is made in the background, is in the index."""
    reply = say(gateway, text, headers, **fields)
    assert reply.status == 200, reply.body
    assert "fwd=" in reply.cache
    eventually(lambda: not (report(gateway)["embedder"] or {}).get("waiting"))
    return reply


def report(gateway, recent=0):
    return gateway.get(f"/admin/cache/similar?recent={recent}", ADMIN).json


def tier_report(gateway, tier):
    (found,) = (each for each in report(gateway)["tiers"] if each["tier"] == tier)
    return found


def judged(gateway):
    """What became of the judge's work, once none is waiting."""
    gateway.settle()
    return eventually(lambda: (judge := report(gateway)["judge"])["waiting"] == 0 and judge)["outcomes"]


class Vectors:
    """All texts get one vector, the worst case for the guards, but for those with a word in `cosines`."""

    def __init__(self):
        self.cosines = {}
        self.texts = []

    def __call__(self, turn):
        if turn.method == "GET":
            samples.answer(turn)
            return
        texts = turn.json["input"]
        self.texts += texts
        data = [{"index": at, "embedding": self._vector(text)} for at, text in enumerate(texts)]
        turn.reply({"object": "list", "data": data, "model": "vectors"})

    def _vector(self, text):
        cosine = next((each for word, each in self.cosines.items() if word in text), 1.0)
        return [cosine, math.sqrt(1 - cosine**2), 0.0, 0.0]


class Referee:
    def __init__(self):
        self.verdict = "YES"
        self.tokens = 100
        self.cases = []

    def __call__(self, turn):
        if turn.method == "GET":
            samples.answer(turn)
            return
        self.cases.append(json.loads(turn.json["messages"][-1]["content"]))
        usage = {"prompt_tokens": self.tokens - 1, "completion_tokens": 1, "total_tokens": self.tokens}
        turn.reply(samples.completion(self.verdict) | {"usage": usage})
