"""Load on several nodes, with a history of what was asked and answered, and the rules that it must keep."""

import itertools
import json
import random
import threading
import time
from http.client import HTTPException
from typing import NamedTuple

from tests.support import samples
from tests.support.calling import ADMIN, bearer

TENANTS = ("a", "b")
QUESTIONS = 12


class Answer(NamedTuple):
    node: int
    tenant: str
    question: str
    asked_at: float
    status: int
    text: str
    is_hit: bool

    @property
    def serial(self):
        return int(self.text.rpartition("#")[2])


class Purge(NamedTuple):
    tenant: str
    sent_at: float
    acknowledged_at: float


class History:
    """The upstream numbers its answers, so each reply shows when, and for whom, it was made."""

    def __init__(self, upstream, nodes, keys):
        self.nodes, self.keys = nodes, keys
        self.answers, self.purges, self.broken, self.made_at = [], [], [], {}
        self._serials = itertools.count()
        self._is_over = threading.Event()
        upstream.script = self._answer
        self._callers = [threading.Thread(target=self._call, args=(seed,)) for seed in range(2 * len(nodes))]
        for caller in self._callers:
            caller.start()

    def close(self):
        self._is_over.set()
        for caller in self._callers:
            caller.join()

    def purge(self, node, tenant):
        sent_at = time.monotonic()
        status = self.nodes[node].post({"tenant": tenant}, "/admin/cache/purge", ADMIN).status
        if status == 200:
            self.purges.append(Purge(tenant, sent_at, time.monotonic()))
        return status

    def since(self, moment, node):
        return [each for each in self.answers if each.node == node and each.asked_at > moment]

    def faults(self, bound):
        owners = {}
        for answer in self.answers:
            if answer.status != 200:
                yield "failed", answer
            elif not answer.text.startswith(f"{answer.question}#"):
                yield "the answer to another question", answer
            elif owners.setdefault(answer.serial, answer.tenant) != answer.tenant:
                yield "another tenant's answer", answer
            elif any(self._outlived(answer, purge, bound) for purge in self.purges):
                yield "served past the bound of a purge", answer

    def _outlived(self, answer, purge, bound):
        was_covered = purge.tenant == answer.tenant and self.made_at[answer.serial] < purge.sent_at
        return was_covered and answer.asked_at > purge.acknowledged_at + bound

    def _answer(self, turn):
        if turn.method == "GET":
            return samples.answer(turn)
        self.made_at[serial := next(self._serials)] = time.monotonic()
        text = f"{turn.json['messages'][0]['content']}#{serial}"
        if turn.json.get("stream"):
            return turn.stream(*samples.chat_stream(text))
        return turn.reply(samples.completion(text))

    def _call(self, seed):
        chance, node = random.Random(seed), seed % len(self.nodes)
        while not self._is_over.wait(0.015):
            tenant, is_stream = chance.choice(TENANTS), chance.random() < 0.3
            question = f"q{chance.randrange(QUESTIONS) if chance.random() < 0.9 else chance.random()}"
            body, asked_at = samples.ask(question, stream=is_stream), time.monotonic()
            try:
                reply = self.nodes[node].post(body, headers=bearer(self.keys[tenant]))
            except (OSError, HTTPException):
                self.broken.append((node, time.monotonic()))
                continue
            text = _text_of(reply, is_stream) if reply.status == 200 else reply.message
            is_hit = "; hit" in (reply.cache or "")
            self.answers.append(Answer(node, tenant, question, asked_at, reply.status, text, is_hit))


def _text_of(reply, is_stream):
    if not is_stream:
        return reply.json["choices"][0]["message"]["content"]
    events = [json.loads(line[6:]) for line in reply.body.splitlines() if line.startswith(b"data: {")]
    return "".join(
        choice["delta"].get("content") or "" for each in events for choice in each.get("choices", ())
    )
