"""A replay predicts what a real gateway does."""

import json
import random
from collections import Counter

import pytest
import yaml

from tests.support.calling import ADMIN, bearer
from tests.support.samples import CHAT, EMBEDDINGS, MESSAGES, ask
from warmgate.cli.main import main

QUESTIONS = [
    "What is the capital of France?",
    "what is the capital of france",
    "What is the capitl of France?",
    "What is the capital of Spain?",
    "如何重置我的密码？",
    "请问如何重置我的密码",
]


@pytest.fixture
def replay(home, capsys):
    def command(log, *arguments):
        if isinstance(log, list):
            (home / "log.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in log))
            log = "log.jsonl"
        code = main(["replay", str(log), "--json", "--sizes", "16MB", "--match", "exact", *arguments])
        out, command.errors = capsys.readouterr()
        return None if code else json.loads(out)

    return command


def hits(report):
    return [sum(each["hits"].values()) for each in report["predictions"]]


@pytest.mark.parametrize("match", ["exact", "normalized", "fuzzy"])
def test_it_agrees_with_the_gateway_that_wrote_the_log(priced, start, settings, home, replay, match):
    cache = {"match": match, "ttl": "1h", "ttl_jitter": 0, "persist": False}
    gateway, chance, seen = (
        start(cache=cache, audit={"log": True, "prompts": True}),
        random.Random(3),
        Counter(),
    )
    extras = [{}] * 6 + [{"stream": True}, {"temperature": 1}, {"cache": {"no-cache": True}}]
    for number in range(150):
        body, path = (
            ask(chance.choice(QUESTIONS), **chance.choice(extras)),
            chance.choice([CHAT, CHAT, MESSAGES]),
        )
        if number % 10 == 0:
            body, path = {"model": "m", "input": chance.sample("abc", 2)}, EMBEDDINGS
        headers = bearer(f"secret-of-{chance.choice('aab')}") | (
            {} if number % 17 else {"cache-control": "no-store"}
        )
        if "; hit" in (status := gateway.post(body, path, headers).cache):
            seen[status.rpartition("=")[2]] += 1
        if number % 40 == 39:
            gateway.advance(2000)
    total = gateway.get("/admin/usage", ADMIN).json["total"]
    gateway.stop()
    (home / "warmgate.yaml").write_text(yaml.safe_dump({"cache": cache}))
    report = replay(settings["data_dir"] / "audit", "--match", match)
    assert report["predictions"][-1]["hits"] == seen
    assert report["predictions"][-1]["saved_cost"] == pytest.approx(total["saved_cost"], rel=0.02)
    assert (report["requests"], set(report["bypassed"])) == (150, {"sampled", "no-store"})


def test_a_small_cache_evicts_and_saves_less(replay):
    chance = random.Random(4)
    log = [ask(f"Question {chance.randrange(500)}") for _ in range(3000)]
    report = replay(log, "--sizes", "16MB,256KB,1GB")
    small, large, larger = hits(report)
    assert 0 < small < large == larger == 3000 - len(set(map(str, log)))
    assert [each["evictions"] > 0 for each in report["predictions"]] == [True, False, False]


def test_times_tenants_and_flags_count(replay):
    log = [{"body": ask(temperature=1), "time": f"2027-01-01T{hour:02}:00:00Z"} for hour in (4, 0, 2)]
    log.append(log[0] | {"tenant": "other"})
    assert replay(log)["bypassed"] == {"sampled": 4}
    assert hits(replay(log, "--when", "always")) == [0]
    assert hits(replay(log, "--when", "always", "--ttl", "3h")) == [1]


def test_batch_lines_are_read_and_priced_from_the_table(replay):
    openai = {"custom_id": "1", "method": "POST", "url": CHAT, "body": ask(model="gpt-4o-mini")}
    anthropic = {"custom_id": "2", "params": ask(model="claude-haiku-4-5", max_tokens=9)}
    report = replay([openai, anthropic, openai["body"], anthropic])
    assert (hits(report), report["unpriced"], report["estimated"]) == ([2], 0, 4)
    assert report["predictions"][0]["saved_cost"] == pytest.approx(report["cost"] / 2, abs=1e-8) != 0


def test_state_and_live_tools_bypass_it(replay):
    stateful = {"model": "m", "input": "Hi", "previous_response_id": "resp_1"}
    report = replay([stateful, ask(model="gpt-4o-search-preview")] * 2)
    assert (hits(report), report["bypassed"]) == ([0], {"stateful": 2, "live-tools": 2})


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("gbk", "\r")])
def test_files_as_people_save_them(replay, home, encoding, end):
    lines = [json.dumps(ask(each), ensure_ascii=False) for each in QUESTIONS]
    (home / "saved").write_bytes(end.join([*lines, "", lines[-1]]).encode(encoding))
    report = replay("saved", "--match", "normalized")
    assert (hits(report), report["left_out"]) == ([1, 3], {})


def test_bad_lines_are_named_and_counted(replay):
    bad = [
        [1],
        {"model": 5, "messages": []},
        {"url": "/v1/images", "body": ask()},
        ask(cache={"ttl": -1}),
        {},
    ]
    assert replay([ask(), *bad, ask()])["left_out"] == {"unreadable": 5}
    assert [line.partition(":")[0] for line in replay.errors.splitlines()] == [
        f"log.jsonl, line {number}" for number in range(2, 7)
    ]
    assert replay("absent.jsonl") is None
    assert "Cannot read absent.jsonl" in replay.errors


def test_a_log_with_no_prompts_says_how_to_get_them(start, settings, replay):
    gateway = start(audit={"log": True})
    gateway.post(ask())
    gateway.stop()
    assert replay(settings["data_dir"] / "audit") is None
    assert "audit.prompts" in replay.errors


def test_the_semantic_tier_uses_the_embedder_and_the_guards(replay, home, settings, upstream):
    pytest.importorskip("usearch")
    vector = {"embedding": [1.0, 0.5]}
    upstream.script = lambda turn: turn.reply(
        {"model": "m", "data": [vector | {"index": at} for at in range(len(turn.json["input"]))]}
    )
    chosen = {name: settings[name] for name in ("upstreams", "models")}
    (home / "warmgate.yaml").write_text(yaml.safe_dump(chosen | {"embedder": {"model": "m"}}))
    texts = ["How do I reset my password?", "How can I reset my password?", "How do I reset my 2 passwords?"]
    assert hits(replay(list(map(ask, texts)), "--match", "semantic")) == [0, 0, 0, 1]


def test_the_table(home, capsys):
    (home / "log.jsonl").write_text(f"{json.dumps(ask())}\n" * 4)
    assert main(["replay", "log.jsonl", "--match", "exact", "--sizes", "1GB"]) == 0
    printed = capsys.readouterr().out
    assert printed.splitlines()[3].split()[:5] == ["exact", "1", "GB", "3", "75.0%"]
    assert "nothing expires" in printed
