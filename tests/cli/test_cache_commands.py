import http.client
import json
import random
import socket
import subprocess
import threading
from contextlib import suppress

import anthropic
import openai
import pytest

from tests.support.calling import ADMIN, HIT, MISS, Caller, bearer, eventually
from tests.support.command import COMMAND, run
from tests.support.samples import ask, completion

ONLY = {"cache-control": "only-if-cached"}


def test_stats_list_pin_and_purge(configure, serve):
    configure(keys=[{"key": "a", "tenant": "team-a"}, {"key": "b", "tenant": "乙组"}])
    gateway = serve()
    keys = [
        gateway.post(ask(text), headers=bearer(key)).headers["x-warmgate-cache-key"]
        for key, text in ("a1", "a2", "b1")
    ]

    stats = run("cache", "stats").stdout
    assert "Memory   3 entries, 0 pinned" in stats
    assert [line.split()[:3] for line in stats.splitlines()[-2:]] == [
        ["team-a", "m", "2"],
        ["乙组", "m", "1"],
    ]
    assert run("cache", "pin", "--key", keys[0]).stdout == "Pinned 1 entry.\n"
    listed = run("cache", "list", "--tenant", "team-*").stdout.splitlines()[1:]
    assert {line.split()[0]: line.endswith("pinned") for line in listed} == {keys[0]: True, keys[1]: False}
    assert run("cache", "pin", "--all", "--undo").stdout == "Unpinned 3 entries.\n"

    assert "--all" in run("cache", "purge").stderr
    assert "`prefix`" in run("cache", "purge", "--prefix", "Hello").stderr.replace("$.", "")
    assert run("cache", "purge", "--prefix", json.dumps(ask("1")["messages"])).stdout == "Purged 2 entries.\n"
    (left,) = json.loads(run("cache", "list", "--json").stdout)["entries"]
    assert run("cache", "purge", "--prefix", left["prefix"]).stdout == "Purged 1 entry.\n"
    assert "401" in run("cache", "stats", "--admin-key", "a").stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_warm_fills_the_cache_for_the_official_sdks(configure, serve, home, upstream, encoding):
    gateway = serve()
    with anthropic.Anthropic(base_url=gateway.url, api_key="none") as claude:
        version = {"anthropic-version": claude.default_headers["anthropic-version"]}
    lines = [
        json.dumps(ask("你好")),
        "",
        json.dumps(
            {"headers": version, "url": "/v1/messages", "body": ask("你好", max_tokens=9)}, ensure_ascii=False
        ),
        json.dumps({"custom_id": "1", "url": "/v1/embeddings", "body": {"model": "m", "input": ["a", "b"]}}),
    ]
    (home / "calls.jsonl").write_bytes("\r\n".join(lines).encode(encoding))
    warm = ("cache", "warm", "calls.jsonl")
    assert run(*warm).stdout == "3 asked upstream, 0 already cached, 0 failed.\n"
    with (
        openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none") as gpt,
        anthropic.Anthropic(base_url=gateway.url, api_key="none") as claude,
    ):
        gpt.chat.completions.create(**ask("你好"))
        gpt.embeddings.create(model="m", input="b")
        claude.messages.create(**ask("你好"), max_tokens=9)
    assert run(*warm).stdout == "0 asked upstream, 3 already cached, 0 failed.\n"
    assert upstream.calls == 3


def test_warm_names_the_line_that_is_wrong_and_spends_nothing_in_vain(configure, serve, home, upstream):
    configure(keys=[{"key": "a", "tenant": "a"}, {"key": "b", "tenant": "b"}])
    gateway, file = serve(), home / "calls.jsonl"
    file.write_text(json.dumps(ask()) + "\n{oops\n")
    assert "calls.jsonl, line 2: JSON is malformed" in run("cache", "warm", file).stderr
    file.write_text(json.dumps({"Tenant": "b", "body": ask()}))
    assert "unknown field `Tenant`" in run("cache", "warm", file).stderr
    file.write_text("\n".join(map(json.dumps, [ask(), ask(temperature=1), ask(model="nope")])))
    assert "Name one of the tenants: a, b" in run("cache", "warm", file).stderr
    assert upstream.calls == 0
    result = run("cache", "warm", file, "--tenant", "b")
    assert (result.returncode, result.stdout) == (1, "1 asked upstream, 0 already cached, 2 failed.\n")
    assert "line 2: 400: This request bypasses the cache (sampled)" in result.stderr
    assert [gateway.post(ask(), headers=bearer(key)).cache for key in "ba"] == [HIT, MISS]
    as_messages = ("cache", "warm", file, "--tenant", "a", "--api", "messages")
    assert "anthropic-version" in run(*as_messages).stderr
    assert run(*as_messages, "-H", "Anthropic-Version: 1").stdout.startswith("1 asked")


def test_warm_keeps_a_requests_spelling_and_reports_what_was_not_stored(configure, serve, home, upstream):
    gateway, line = serve(), '{"model":"m","messages":[],"top_p":0.90}'
    (home / "calls.jsonl").write_text(line)
    upstream.script = lambda turn: turn.reply(completion(finish="content_filter"))
    assert "line 1: The answer was not stored" in run("cache", "warm", "calls.jsonl").stderr
    upstream.script = lambda turn: turn.reply(completion())
    assert run("cache", "warm", "calls.jsonl").returncode == 0
    assert gateway.post(line.encode()).cache == HIT


@pytest.mark.parametrize("is_new", [True, False])
def test_the_gateway_starts_and_serves_on_a_full_disk(configure, serve, home, cleanup, is_new):
    if not is_new:
        serve().stop()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        gateway = Caller()
        gateway.port = probe.getsockname()[1]
    command = ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh", *COMMAND, "serve", "--port", str(gateway.port)]
    process = cleanup.enter_context(
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    )
    cleanup.callback(process.kill)
    assert "ready" in process.stdout.readline()
    assert [gateway.post(ask()).cache for _ in range(2)] == [MISS, HIT]
    name = gateway.post(ask(), "/v1/responses").json["id"]
    assert gateway.get(f"/v1/responses/{name}").status == 200
    process.terminate()
    log = process.communicate()[1]
    assert (process.returncode, log.count("serving from memory only"), "Traceback" in log) == (0, 1, False)


@pytest.mark.timeout(300)
def test_fifty_kills_under_load_serve_no_wrong_bytes_and_undo_no_purge(configure, serve, upstream):
    def expected(text):
        return json.dumps(
            completion(random.Random(text).randbytes(random.Random(text).randrange(1, 4000)).hex())
        ).encode()

    def write(gateway, life, written):
        with suppress(OSError, http.client.HTTPException):
            for number in range(100_000):
                gateway.post(ask(f"{life}-{number}"))
                written.append(f"{life}-{number}")

    def wait_for_more(written, count):
        total = len(written) + count
        eventually(lambda: len(written) >= total)

    configure(admin_key="admin-secret")
    upstream.script = lambda turn: turn.reply(expected(turn.json["messages"][0]["content"]))
    rng, older, purged, survivors = random.Random(1), [], set(), 0
    for life in range(51):
        gateway = serve()
        for text in (*purged, *rng.sample(older, min(len(older), 30))):
            reply = gateway.post(ask(text), headers=ONLY)
            assert reply.status == 504 or (reply.body == expected(text) and text not in purged)
            survivors += reply.status == 200
        written = []
        writer = threading.Thread(target=write, args=(gateway, life, written))
        writer.start()
        wait_for_more(written, rng.randrange(5, 60))
        text = rng.choice(older if older and life % 2 else written)
        assert gateway.post({"prefix": ask(text)["messages"]}, "/admin/cache/purge", ADMIN).status == 200
        purged.add(text)
        wait_for_more(written, rng.randrange(20))
        gateway.process.kill()
        writer.join()
        gateway.stop()
        older += written
    assert survivors > 500
