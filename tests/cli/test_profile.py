"""`warmgate profile`, on a gateway in a process of its own."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support.command import COMMAND, run
from tests.support.needs import missing
from tests.support.samples import ask
from warmgate.cli.main import main


@pytest.fixture
def busy(configure, serve):
    if not (shutil.which("py-spy") or Path(sys.executable).with_name("py-spy").exists()):
        missing("py-spy is not installed")
    gateway, is_over = serve(), threading.Event()

    def load():
        while not is_over.is_set():
            gateway.post(ask())

    (thread := threading.Thread(target=load)).start()
    yield gateway
    is_over.set()
    thread.join()


@pytest.fixture
def refusal(gateway, home, capsys):
    def refuse(*flags):
        assert main(["profile", "--url", gateway.url, "--admin-key", "admin-secret", *flags]) == 1
        return capsys.readouterr().err

    return refuse


@pytest.fixture
def failing_spy(home, monkeypatch):
    def install(said):
        (program := home / "py-spy").write_text(f"#!/bin/sh\necho '{said}' >&2\nexit 1\n")
        program.chmod(0o700)
        monkeypatch.setenv("PATH", str(home))

    return install


def need_ptrace(errors):
    if "ptrace" in errors:
        pytest.skip("this system does not let one process read another")


def test_the_flame_graph_shows_the_request_path(busy, home):
    result = run("profile", "--duration", "1s", "--rate", 500)
    need_ptrace(result.stderr)
    assert result.stdout == f"Watching process {busy.process.pid} for 1 s.\nWrote warmgate-profile.svg.\n"
    graph = (home / "warmgate-profile.svg").read_text()
    assert "<svg" in graph
    assert "server_connection.py" in graph


def test_an_interrupt_keeps_what_was_sampled(busy, home):
    command = [*COMMAND, "profile", "--duration", "10m", "--idle", "-o", "out.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as profile:
        profile.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            need_ptrace(profile.communicate(timeout=2)[1])
        profile.send_signal(signal.SIGINT)
        assert profile.communicate()[0].endswith("Wrote out.json.\n")
    assert json.loads((home / "out.json").read_text())["profiles"][0]["samples"]


def test_a_missing_py_spy_is_named(refusal, home, monkeypatch):
    monkeypatch.setenv("PATH", str(home))
    monkeypatch.setattr(sys, "executable", str(home / "python"))
    assert "pip install py-spy" in refusal()


@pytest.mark.parametrize(
    ("said", "told"),
    [
        ("Permission Denied: Try running again with elevated permissions", "SYS_PTRACE"),
        ("Error: Failed to write flamegraph: No stack counts found", "idle"),
        ("Error: Unsupported version of Python", "py-spy failed: Error: Unsupported"),
    ],
)
def test_a_failure_is_explained_and_keeps_the_last_profile(refusal, failing_spy, home, said, told):
    failing_spy(said)
    (home / "warmgate-profile.svg").write_text("earlier")
    assert told in refusal()
    assert (home / "warmgate-profile.svg").read_text() == "earlier"


def test_an_id_from_another_machine_is_not_profiled(refusal, failing_spy, monkeypatch):
    failing_spy("it must not run")
    monkeypatch.setattr("warmgate.app.diagnosis.process_space", lambda: "elsewhere")
    assert "another machine or in a container" in refusal()


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (("--duration", "0"), "from 1s to 1h"),
        (("--duration", "long"), "--duration"),
        (("--rate", "5000"), "--rate"),
        (("-o", "no/such/folder.svg"), "Cannot write no/such/folder.svg"),
        (("-o", "."), "Cannot write ."),
    ],
)
def test_bad_arguments_are_refused_before_sampling(refusal, failing_spy, flags, told):
    failing_spy("it must not run")
    assert told in refusal(*flags)
