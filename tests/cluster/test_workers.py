"""Workers on one port: how they start, are replaced and stop."""

import os
import signal
import socket
import ssl
import sys
from contextlib import closing

import httpx
import pytest
import trustme

from tests.cluster import supervised
from tests.cluster.supervised import frozen, is_alive, load, write_settings
from tests.support.calling import ADMIN, PATIENCE, bearer, eventually
from tests.support.command import run
from tests.support.multiplexing import Http2Caller, Http3Caller
from tests.support.needs import need_semantic_extra
from tests.support.samples import ask, chat_stream
from warmgate.core.addresses import Address
from warmgate.core.errors import SetupError
from warmgate.http.shared_port import SharedPort

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux spreads connections")
new_host = supervised.new_host


@pytest.fixture
def refusal(home, settings, cluster):
    def refuse(*flags, **sections):
        write_settings(file := home / "refused.yaml", settings | {"cluster": cluster} | sections)
        result = run("serve", "--config", file, "--data-dir", home / "refused", "--workers", 2, *flags)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1), result.stderr
        return result.stderr

    return refuse


def refuses_connections(port):
    try:
        socket.create_connection(("127.0.0.1", port), PATIENCE).close()
    except ConnectionError as error:
        return isinstance(error, ConnectionRefusedError)
    return False


def begin_stream(host, upstream):
    upstream.hold(is_alive=True)
    reply, turn = host.begin(ask(stream=True)), upstream.next_turn()
    first, *rest = chat_stream("a", "b")
    turn.start()
    turn.send(first, rest[0])
    reply.read(first + rest[0])
    return reply, turn, rest[1:]


def test_what_is_missing_is_named(refusal, home):
    assert 'Add `cluster: {valkey: "redis://127.0.0.1:6379"}`' in refusal(cluster=None)
    assert "from 1 to 64" in refusal("--workers", 65)
    # Only a worker reads the certificate.
    assert "Cannot load a PEM certificate" in refusal(tls={"cert_file": home / "none.pem"})


@pytest.mark.parametrize("spreads", [True, False])
def test_a_shared_port_is_shared_with_nobody_else(spreads):
    with closing(SharedPort(Address(port=0), 3, True, spreads)) as port:
        streams, datagrams = port.descriptors()
        assert [len(each) for each in streams + datagrams] == [1, 1, 1, 1, spreads, spreads]
        with pytest.raises(SetupError, match="Address already in use"):
            SharedPort(port.address, 2, False)
        with pytest.raises(OSError, match="Address already in use"):
            socket.create_server(port.address)


def test_one_gateway_starts_and_a_signal_to_every_process_drains_it(new_host, settings, upstream, refusal):
    del settings["admin_key"]
    host = new_host()
    key = bearer((host.data_dir / "admin.key").read_text().strip())
    assert host.banner.count("is ready") == host.banner.count("  Workers   2\n") == 1
    assert (host.data_dir / "address").read_text() == f"{host.url}\n"
    assert {host.get("/admin/routing", key).status for _ in range(30)} == {200}
    assert "Address already in use" in refusal("--port", host.port)
    assert f"Another gateway at {host.url}" in refusal("--data-dir", host.data_dir)

    pids = [each["id"] for each in host.get("/admin/diagnosis", key).json["workers"]]
    reply, turn, rest = begin_stream(host, upstream)
    for pid in (*pids, host.process.pid):  # as Ctrl-C does
        os.kill(pid, signal.SIGINT)
    eventually(lambda: refuses_connections(host.port))
    turn.send(*rest)
    turn.end()
    assert reply.body == b"".join(rest)
    assert host.process.wait(PATIENCE) == 0
    assert host.log.count("Stopping") == 1
    assert host.log.count("\n") == 1
    assert not any(map(is_alive, pids))
    assert not (host.data_dir / "address").exists()


def test_a_second_signal_ends_the_replies_under_way(new_host, upstream):
    host = new_host()
    reply, _, _ = begin_stream(host, upstream)
    host.process.send_signal(signal.SIGTERM)
    eventually(lambda: "Stopping" in host.log)
    host.process.send_signal(signal.SIGTERM)
    assert b'"error"' in reply.body
    assert host.process.wait(PATIENCE) == 0


def test_killed_and_frozen_workers_are_replaced_under_load(new_host, monkeypatch):
    monkeypatch.setenv("WARMGATE_WORKER_TIMEOUT", "5s")
    host = new_host()
    with load(host.port, callers=2) as outcomes:
        eventually(lambda: {each["worker"] for each in host.recent()} == {0, 1})
        counted = host.metrics().sum("requests_total")
        host.replace(0)
        assert host.metrics().sum("requests_total") >= counted
        counted = host.metrics().sum("requests_total")
        with frozen(pid := host.pids()[1]):
            # Calls that were queued for it are taken by the other.
            assert host.statuses(ask()) == {200}
            assert host.metrics().sum("requests_total") >= counted + 30
            eventually(lambda: not is_alive(pid))
        host.await_successor(1, pid)
        eventually(lambda: {each["worker"] for each in host.recent()} == {0, 1})
    assert outcomes.pop(200) > 0
    assert "ConnectionRefusedError" not in outcomes
    assert outcomes.total() <= 4  # each caller's call under way, twice
    assert host.metrics().sum("worker_restarts_total") == 2
    assert "was killed by signal 9. Starting worker 0 again in 0.25 s" in host.log
    assert "did not answer for 5 s, and was killed. Starting worker 1" in host.log

    with frozen((pids := host.pids())[0]):
        host.process.kill()
        eventually(lambda: not any(map(is_alive, pids)))
    assert refuses_connections(host.port)


def test_a_worker_that_cannot_come_back_is_stood_in_for(new_host, home, settings, dead_url):
    trustme.CA().cert_pem.write_to_path(ca_file := home / "ca.pem")
    secure = {"url": dead_url.replace("http:", "https:"), "ca_file": ca_file}
    models = settings["models"] | {"other": {"targets": [{"upstream": "secure"}]}}
    host = new_host(upstreams=settings["upstreams"] | {"secure": secure}, models=models)
    pid = host.pids()[0]
    ca_file.rename(home / "away.pem")
    os.kill(pid, signal.SIGTERM)
    eventually(lambda: "Starting worker 0 again in 0.5 s" in host.log)
    assert "Cannot load the certificate authority" in host.log
    assert host.statuses(ask()) == {200}
    (home / "away.pem").rename(ca_file)
    host.await_successor(0, pid)


def test_tls_http2_and_http3_reach_every_worker(new_host, home, cleanup):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca_file := home / "ca.pem")
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(home / "own.pem")
    host = new_host(tls={"cert_file": "own.pem"}, http={"http2": True, "http3": True})
    verify = ssl.create_default_context(cafile=ca_file)
    admin = cleanup.enter_context(httpx.Client(base_url=f"https://localhost:{host.port}", verify=verify))

    def worker_of_a_call(new_caller):
        with closing(new_caller(host.port, ca_file)) as caller:
            reply = caller.post(ask(temperature=1))
        assert reply.status == 200
        calls = admin.get("/admin/live/requests", headers=ADMIN).json()["requests"]
        return next(
            each["worker"] for each in calls if each["request_id"] == reply.headers["x-warmgate-request-id"]
        )

    for new_caller in (Http2Caller, Http3Caller):
        for worker in (0, 1):
            assert any(worker_of_a_call(new_caller) == worker for _ in range(40))


def test_a_local_model_is_loaded_once_and_outlives_a_worker(new_host, home, settings, monkeypatch):
    need_semantic_extra()
    from tests.engines.embedding.tiny_bert import write_model

    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))
    local = {"provider": "local", "apis": ["embeddings"], "model": write_model(home / "model")}
    host = new_host(upstreams={"main": local}, cache={"when": "never"})
    supervisor = host.process.pid

    def others():
        with open(f"/proc/{supervisor}/task/{supervisor}/children") as children:
            return set(map(int, children.read().split())) - set(host.pids())

    (model,) = others()
    host.replace(0)
    assert {host.post({"model": "m", "input": "a"}, "/v1/embeddings").status for _ in range(30)} == {200}
    assert {host.get("/readyz").status for _ in range(30)} == {200}
    assert others() == {model}

    host.write(upstreams=settings["upstreams"])
    eventually(lambda: not is_alive(model))
