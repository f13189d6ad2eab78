"""MLflow's server takes in our traces, and understands their conventions."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

import pytest

from tests.support import samples
from tests.support.calling import ADMIN, eventually
from tests.support.needs import missing
from tests.support.pools import failing, pool

START_SECONDS = 200


def fetch(url):
    with urllib.request.urlopen(url, timeout=20) as reply:
        return reply.read()


@pytest.fixture
def mlflow(tmp_path):
    if (program := shutil.which("mlflow")) is None:
        missing("mlflow is not on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", f"sqlite:///{tmp_path}/traces.db"]
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with (log := tmp_path / "mlflow.log").open("w") as output:
        server = subprocess.Popen(
            command,
            cwd=tmp_path,
            env=os.environ | quiet,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        url, give_up = f"http://127.0.0.1:{port}", time.monotonic() + START_SECONDS
        while not is_up(url):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < give_up, log.read_text()
            time.sleep(0.2)
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)  # with its worker
        server.wait()


def is_up(url):
    with suppress(OSError):
        return fetch(f"{url}/health")


@pytest.mark.timeout(START_SECONDS + 60)
def test_a_failover_is_one_trace_with_its_tokens(mlflow, start, new_upstream):
    first, second = new_upstream(), new_upstream()
    first.script = failing(503)
    usage = {"prompt_tokens": 30, "completion_tokens": 7}
    second.script = lambda turn: turn.reply(samples.completion() | {"usage": usage})
    gateway = start(
        upstreams={"a": {"url": first.url}, "b": {"url": second.url}},
        models={"m": pool("ab", routing={"strategy": "priority"})},
        tracing={"endpoint": mlflow, "headers": {"x-mlflow-experiment-id": "0"}, "timeout": "1m"},
    )
    assert gateway.post(samples.ask()).status == 200

    def ended():
        status = gateway.get("/admin/tracing", ADMIN).json
        return status if status["sent"] or status["problem"] else None

    assert eventually(ended)["problem"] == ""
    trace_id = second.posts[0].headers["traceparent"].split("-")[1]
    trace = json.loads(fetch(f"{mlflow}/api/3.0/mlflow/traces/get?trace_id=tr-{trace_id}"))["trace"]
    attempts = [span for span in trace["spans"] if span["name"] == "chat m"]
    (server,) = (span for span in trace["spans"] if span["name"] == "POST /v1/chat/completions")
    assert [span["parent_span_id"] for span in attempts] == 2 * [server["span_id"]]
    # The test's clock stands still, so the receiver lists them in any order.
    assert sorted(span["status"].get("code") == "STATUS_CODE_ERROR" for span in attempts) == [False, True]
    counted = json.loads(trace["trace_info"]["trace_metadata"]["mlflow.trace.tokenUsage"])
    assert (counted["input_tokens"], counted["output_tokens"]) == (30, 7)
