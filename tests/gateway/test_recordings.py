"""Real providers' traffic, split at random bytes, through the gateway."""

import json
import random
from itertools import pairwise

from tests.support.calling import HIT, MISS, bypass
from tests.support.needs import data_folder

ROUTES = ("/chat/completions", "/messages/count_tokens", "/messages", "/responses", "/embeddings")
LIVE_TOOLS = {
    "anthropic-messages-plain-replay-toolresult",
    "anthropic-messages-stream-cite-server",
    "openai-chat-400",
    "openai-responses-stream-enc-reason",
    "openai-responses-stream-toolresult",
}


def replay(recording, rng):
    def script(turn):
        body = recording["body"].encode()
        cuts = sorted({0, len(body), *(rng.randrange(len(body)) for _ in range(rng.choice((1, 9, 200))))})
        turn.start(recording["status"], {"content-type": recording["content_type"]})
        turn.send(*(body[start:end] for start, end in pairwise(cuts)))
        turn.end()

    return script


def test_every_recording_arrives_byte_for_byte_and_only_good_ones_are_stored(start, upstream, subtests):
    files = sorted(data_folder("recordings").glob("*.json"))
    assert len(files) > 50
    gateway = start(models={"*": {"targets": [{"upstream": "main"}]}}, cache={"when": "always"})
    for file in files:
        with subtests.test(file.stem):
            recording = json.loads(file.read_text())
            upstream.script = replay(recording, random.Random(file.stem))
            path = "/v1" + next(route for route in ROUTES if recording["path"].endswith(route))
            request = json.dumps(recording["request"]).encode()
            gateway.admin("purge")
            before = upstream.calls

            replies = [gateway.post(request, path) for _ in range(3)]

            for reply in replies:
                assert reply.status == recording["status"]
                assert reply.headers["content-type"] == recording["content_type"]
                assert reply.body == recording["body"].encode()
            assert upstream.turns[-1].body == request
            statuses = [reply.cache for reply in replies]
            if file.stem in LIVE_TOOLS:
                assert statuses == [bypass("live-tools")] * 3
            elif recording["status"] != 200 or "miderr" in file.stem:
                assert statuses == [MISS] * 3
            elif replies[0].headers["x-warmgate-json"] and "refusal" in file.stem:
                assert statuses == [MISS] * 3  # with a schema, only a valid answer is stored
            else:
                assert statuses == [MISS, HIT, HIT]
            assert upstream.calls - before == 3 - statuses.count(HIT)


def test_no_recorded_stream_is_stored_when_it_is_cut_short(start, upstream):
    gateway = start(models={"*": {"targets": [{"upstream": "main"}]}}, cache={"when": "always"})
    rng = random.Random(1)
    for file in sorted(data_folder("recordings").glob("*-stream*.json")):
        recording = json.loads(file.read_text())
        path = "/v1" + next(route for route in ROUTES if recording["path"].endswith(route))
        body = recording["body"].encode().rstrip()
        for cut in (len(body) - 1, *(rng.randrange(1, len(body)) for _ in range(4))):
            upstream.script = lambda turn, part=body[:cut]: turn.stream(part)
            request = {"model": "m", "stream": True, "user": f"{file.stem} {cut}"}
            assert [gateway.post(request, path).cache for _ in range(2)] == [MISS, MISS], (file.stem, cut)
