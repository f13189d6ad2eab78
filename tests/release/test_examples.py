"""Each file in examples/ runs, and shows what it says."""

import re
import runpy
import signal
import socket
import subprocess
import sys

import pytest
import yaml

from tests.support import samples
from tests.support.calling import HIT, MISS, PATIENCE, Caller
from tests.support.needs import PROJECT_ROOT, missing
from warmgate.documents.library.extra import MISSING_EXTRA, has_extra

EXAMPLES = PROJECT_ROOT / "examples"


@pytest.fixture
def settings(settings, upstream):
    """The model speaks only Chat, like most that people run themselves."""
    return settings | {"upstreams": {"main": {"url": upstream.url}}, "documents": {"workers": 1}}


@pytest.fixture
def output_of(gateway, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setenv("WARMGATE_URL", gateway.url)
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        names = runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        if "client" in names:
            names["client"].close()
        return capsys.readouterr().out

    return run


def answer_with(upstream, text):
    upstream.script = lambda turn: turn.reply(samples.completion(text))


def test_every_example_is_listed_and_tested():
    names = {each.stem for each in EXAMPLES.glob("*.py")}
    assert set(re.findall(r"\]\((\w+)\.py\)", (EXAMPLES / "README.md").read_text())) == names
    assert {f"test_{name}" for name in names} <= set(globals())


def test_openai_repeat(output_of, upstream):
    answer_with(upstream, "Paris.")
    assert output_of("openai_repeat.py") == f"[{MISS}] Paris.\n[{HIT}] Paris.\n"


def test_anthropic_stream(output_of, upstream):
    upstream.script = lambda turn: turn.stream(*samples.chat_stream("Green, ", "black, ", "white."))
    assert output_of("anthropic_stream.py") == f"Green, black, white.\n[{MISS}]\n"


def test_structured_output(output_of, upstream):
    answers = iter(['{"name": "Mei"}', '```json\n{"name": "Mei", "age": 31}\n```'])
    upstream.script = lambda turn: turn.reply(samples.completion(next(answers)))
    assert output_of("structured_output.py", "m") == "Person(name='Mei', age=31)\nAttempts: 2\n"


def test_ask_a_document(output_of, upstream, gateway):
    if not has_extra():
        missing(MISSING_EXTRA)
    answer_with(upstream, "Ten days [1].")
    assert re.match(r"Ten days.*\nFrom handbook.md: .*ten days of paid leave", output_of("ask_a_document.py"))
    assert gateway.get("/v1/files").json["data"] == []


def test_cache_library(output_of):
    kept = re.fullmatch(
        r"(\d+) of 3001 entries fit in 1 MB\ngreeting: hello\n", output_of("cache_library.py")
    )
    assert 100 < int(kept[1]) < 1100


def test_mounted_app(settings, tmp_path, cleanup, monkeypatch):
    (file := tmp_path / "warmgate.yaml").write_text(yaml.safe_dump(settings | {"data_dir": "state"}))
    monkeypatch.setenv("WARMGATE_CONFIG", str(file))
    listener, site = cleanup.enter_context(socket.create_server(("127.0.0.1", 0))), Caller()
    site.port, number = listener.getsockname()[1], listener.fileno()
    command = [sys.executable, "-m", "uvicorn", "--app-dir", EXAMPLES, "--fd", str(number), "mounted_app:app"]

    for outcome in (MISS, HIT):  # the answer outlasts a restart
        with subprocess.Popen(command, pass_fds=[number]) as server:
            try:
                assert site.get("/").body == b"Your own pages go here."
                assert site.post(samples.ask(), f"/llm{samples.CHAT}").cache == outcome
                server.send_signal(signal.SIGINT)
                server.wait(PATIENCE)
            finally:
                server.kill()
