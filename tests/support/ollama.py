"""A private Ollama server holding the default model, as an upstream that we did not write."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.needs import missing, model_snapshot

START_DEADLINE = 60

# ChatML, which the model was trained on. Ollama accepts tools only if the template mentions them, and
# learns how to recognise a call from the way the template writes one.
MODELFILE = '''\
FROM ./weights
PARAMETER num_ctx 4096
PARAMETER num_thread 1
PARAMETER stop "<|im_end|>"
TEMPLATE """
{{- with .Tools }}<|im_start|>system
You can call these functions, by writing a JSON object with a name and arguments in tool_call tags.
{{- range $.Tools }}
{{ .Function }}
{{- end }}<|im_end|>
{{ end }}
{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}
{{- if .ToolCalls }}
{{- range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ json .Function.Arguments }}}
</tool_call>
{{- end }}
{{- end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
'''


@contextmanager
def running_ollama(tmp_dir):
    """Yield the base URL of a server whose one model is named `smol`."""
    program = shutil.which("ollama") or missing("ollama is not on PATH")
    snapshot = model_snapshot()
    home = Path(tmp_dir).resolve() / "ollama"
    home.mkdir(parents=True)
    port = _free_port()
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    with _server(program, environment, home / "server.log") as server:
        _wait_until_listening(server, port, home / "server.log")
        _create_model(program, environment, home, snapshot)
        yield f"http://127.0.0.1:{port}"


@contextmanager
def _server(program, environment, log_path):
    with log_path.open("wb") as log:
        server = subprocess.Popen(
            [program, "serve"], env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        yield server
    finally:
        # The group is the server and the model runners that it started.
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        shutil.rmtree(environment["OLLAMA_MODELS"], ignore_errors=True)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _wait_until_listening(server, port, log_path):
    deadline = time.monotonic() + START_DEADLINE
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise RuntimeError(f"Ollama did not start:\n{log_path.read_text()}")


def _create_model(program, environment, home, snapshot):
    # A copy, because Ollama refuses the links that a snapshot is made of.
    weights = shutil.copytree(snapshot, home / "weights")
    (home / "Modelfile").write_text(MODELFILE)
    command = [program, "create", "smol", "--quantize", "q8_0", "--file", "Modelfile"]
    created = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
    shutil.rmtree(weights)
    if created.returncode:
        raise RuntimeError(f"Ollama could not create the model:\n{created.stderr[-2000:]}")
