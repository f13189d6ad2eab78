import signal
import socket
import subprocess
import sys

import pytest

from tests.support.calling import bearer, eventually
from tests.support.command import run
from tests.support.samples import DONE, STOP, ask, event, word


def test_the_banner_says_what_a_new_user_needs_and_its_call_works(configure, serve, upstream):
    gateway = serve()
    assert f"{gateway.url}/v1" in gateway.banner
    assert "m  (main)" in gateway.banner
    (cache,) = (line for line in gateway.banner.splitlines() if line.startswith("  Cache"))
    assert all(part in cache for part in ("exact repeats", "for 1 h", "in memory", "Cache-Control: no-cache"))
    assert upstream.connections == []
    call = gateway.banner.splitlines()[-1]
    pasted = [subprocess.run(call, shell=True, capture_output=True, text=True, check=True) for _ in range(2)]
    assert "fwd=miss" in pasted[0].stdout
    assert "warmgate; hit" in pasted[1].stdout


@pytest.mark.parametrize("api", ["chat", "messages", "responses"])
def test_ask_finds_the_gateway_and_shows_the_cache_status(configure, serve, upstream, api):
    configure(upstreams={"main": {"url": upstream.url, "apis": [api]}}, keys=[{"key": "k"}])
    serve()
    first, second = run("ask", "你好"), run("ask", "-", stdin="你好")
    assert first.stdout == second.stdout
    assert first.stdout.startswith("Answer ")
    assert "cache: fwd=miss" in first.stderr
    assert "cache: hit; detail=exact | first token" in second.stderr
    assert run("ask", "--fresh", "你好").stdout != first.stdout


def test_ask_reports_what_went_wrong(configure, serve, upstream, dead_url):
    assert "Start one with `warmgate serve`" in run("ask", "--url", dead_url, "Hi").stderr
    serve()
    assert "Known models: m" in run("ask", "-m", "nope", "Hi").stderr
    upstream.script = lambda turn: turn.stream(
        word("Half\x1b[2J"), event({"error": {"message": "Overloaded"}})
    )
    broken = run("ask", "Hi")
    assert (broken.returncode, broken.stdout, broken.stderr) == (1, "Half[2J\n", "warmgate: Overloaded\n")


@pytest.mark.parametrize("environ", [{}, {"OPENAI_API_KEY": "sk-private", "OLLAMA_HOST": "127.0.0.1:9"}])
def test_init_writes_a_file_that_check_accepts(home, monkeypatch, environ):
    for name, value in environ.items():
        monkeypatch.setenv(name, value)
    assert run("init").returncode == 0
    checked = run("check")
    assert "warmgate.yaml is valid" in checked.stdout
    assert ("openai/*" if environ else "for trying things out") in checked.stdout
    assert "sk-private" not in (home / "warmgate.yaml").read_text() + checked.stdout
    assert "--force" in run("init").stderr


def test_check_finds_mistakes_and_connects_only_when_asked(configure, upstream, dead_url):
    assert (run("check").returncode, upstream.calls) == (0, 0)
    assert "lists 2 models" in run("check", "--connect").stdout
    configure(upstreams={"main": {"url": dead_url}})
    assert run("check", "--connect").returncode == 1
    configure(upstreams={"main": {"url": "http://localhost:4141/v1"}})
    assert "pointed at itself" in run("check").stderr
    assert (
        run("check", "missing.yaml").stderr
        == "warmgate: Cannot read missing.yaml: No such file or directory\n"
    )


def test_serve_refuses_in_one_line(configure):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, expected in (
            (("--port", taken.getsockname()[1]), "Address already in use"),
            (("--host", "0.0.0.0"), "without `keys`"),
            (("--workers", "2"), "one process"),
            (("--data-dir", "warmgate.yaml"), "Cannot use the data folder"),
        ):
            refused = run("serve", *arguments)
            assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
            assert expected in refused.stderr


def stream_under_way(gateway, upstream):
    upstream.hold()
    reply, turn = gateway.begin(ask(stream=True)), upstream.next_turn()
    turn.start()
    turn.send(word("a"))
    reply.read(word("a"))
    gateway.process.send_signal(signal.SIGTERM)
    eventually(lambda: "Stopping" in gateway.log)
    return reply, turn


def test_sigterm_lets_a_stream_finish(configure, serve, upstream):
    gateway = serve()
    idle = gateway.wire()
    reply, turn = stream_under_way(gateway, upstream)
    assert idle.is_closed()
    with pytest.raises(ConnectionRefusedError):
        gateway.wire()
    turn.send(word("b"), STOP, DONE)
    turn.end()
    assert reply.body == word("b") + STOP + DONE
    assert gateway.process.wait(20) == 0


def test_a_second_signal_ends_streams_with_an_error_event(configure, serve, upstream):
    gateway = serve()
    reply, _ = stream_under_way(gateway, upstream)
    gateway.process.send_signal(signal.SIGINT)
    assert b"shutting down" in reply.body
    assert gateway.process.wait(20) == 0


def test_no_key_or_prompt_reaches_the_log(configure, serve, upstream):
    configure(keys=[{"key": "caller-secret"}])
    gateway = serve()
    upstream.script = lambda turn: turn.close()
    gateway.post(ask("secret prompt"), headers=bearer("caller-secret"))
    gateway.post(ask("secret prompt"), headers=bearer("wrong-secret"))
    gateway.stop()
    assert "closed the connection" in gateway.log
    assert "secret" not in gateway.log + gateway.banner


def test_heavy_libraries_are_imported_only_for_their_feature():
    code = "import sys, warmgate.cli.serve; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "warmgate.app.gateway" in loaded.split()
    assert {"aiohttp", "mistralrs", "huggingface_hub"}.isdisjoint(loaded.split())
