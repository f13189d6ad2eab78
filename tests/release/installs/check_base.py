"""The package with no extra."""

import re
from functools import partial
from zipfile import ZipFile

from tests.release.installs.installing import cached, call
from tests.support.calling import ADMIN, HIT, MISS, eventually
from tests.support.command import run
from tests.support.samples import MESSAGES, ask, completion

_LIBRARY = """
import warmgate
from warmgate.cache import Cache
cache = Cache(max_bytes=1 << 20)
cache.set(b"key", b"value")
print(cache.get(b"key").decode(), warmgate.__file__)
"""


def test_the_wheel_holds_every_file_of_the_package(clone, wheel):
    with ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == set(call("git", "ls-files", cwd=clone / "src").splitlines())
    assert "warmgate/py.typed" in packed


def test_base(install, serve_with, upstream):
    installation = install()
    assert installation.run(_LIBRARY).startswith(f"value {installation.folder}")
    assert re.fullmatch(r"warmgate \d\S+\n", run("--version").stdout)
    upstream.script = lambda turn: turn.reply(completion('```json\n{"a": 1}\n```'))
    gateway = serve_with(upstreams={"main": {"url": upstream.url}}, cache={"match": "fuzzy"})

    assert [gateway.post(ask()).cache for _ in range(2)] == [MISS, HIT]
    assert gateway.post(ask("Hi", max_tokens=9), MESSAGES).json["type"] == "message"
    checked = gateway.post(ask("JSON", response_format={"type": "json_object"}))
    assert checked.json["choices"][0]["message"]["content"] == '{"a": 1}'
    for first, second, tier in (
        ("How do I reset my password?", "How do I reset my pasword?", "fuzzy"),
        ("怎么重置密码？", "请问怎么重置密码呢", "normalized"),
    ):
        gateway.post(ask(first))
        assert eventually(partial(cached, gateway, ask(second))) == f"warmgate; hit; detail={tier}"
    assets = re.findall(r'(?:src|href)="([\w./-]+\.(?:js|css))"', gateway.get("/ui/").body.decode())
    assert {gateway.get(f"/ui/{name}").status for name in assets} == {200}
    assert b"warmgate_" in gateway.get("/metrics", ADMIN).body
    for command in ("cache stats", "route status", "usage", "keys list", "doctor"):
        assert "Traceback" not in (done := run(*command.split(), "--url", gateway.url)).stderr
        assert done.stdout + done.stderr, command
    assert (gateway.stop(), "Traceback" in gateway.log) == (0, False)


def test_a_missing_extra_is_named(install, configure, serve_with, home, dead_url):
    install()
    for extra, sections in (
        ("local", {"upstreams": {"main": {"provider": "local"}}}),
        ("semantic", {"upstreams": {"main": {"provider": "local", "apis": ["embeddings"]}}}),
        ("semantic", {"cache": {"match": "semantic"}}),
        ("otel", {"tracing": {"endpoint": dead_url}}),
        ("http3", {"http": {"http2": True}}),
        ("cluster", {"cluster": {"valkey": dead_url.replace("http", "redis").removesuffix("/v1")}}),
    ):
        configure(**sections)
        for command in ("check", "serve"):
            done = run(command)
            assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
            assert f"warmgate[{extra}]" in done.stderr

    (home / "notes.txt").write_text("Tea is hot.")
    gateway = serve_with()
    assert "warmgate[documents]" in gateway.post({}, "/v1/vector_stores").message
    assert "warmgate[documents]" in run("docs", "chunks", "notes.txt").stderr
    assert "warmgate[documents]" in run("docs", "add", "notes.txt", "--url", gateway.url).stderr
