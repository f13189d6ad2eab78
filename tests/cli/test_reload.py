"""Each way to have a real process read its file again."""

import signal
import socket
import threading

import pytest
import uvicorn

import warmgate
from tests.support.calling import ADMIN, HIT, Caller, eventually
from tests.support.command import run
from tests.support.gateway import RunningGateway
from tests.support.samples import ask


def named(*names):
    return {name: {"targets": [{"upstream": "main"}]} for name in names}


def serves(gateway, model):
    return gateway.post(ask(model=model)).status == 200


def test_the_signal_and_the_command_reload_and_a_bad_file_changes_nothing(configure, serve):
    configure(watch=False)
    gateway = serve()
    gateway.post(ask())
    configure(watch=False, models=named("m", "second"))
    gateway.process.send_signal(signal.SIGHUP)
    eventually(lambda: serves(gateway, "second"))

    configure(watch=False, models=named("third"), cahce={})
    gateway.process.send_signal(signal.SIGHUP)
    eventually(lambda: "the old one stays" in gateway.log)
    refused = run("reload")
    assert refused.returncode != 0
    assert "did you mean `cache`" in refused.stderr

    configure(watch=False, models=named("m", "third"), cache={"memory": "64MB"})
    assert (
        run("reload").stdout
        == "The configuration is reloaded.\nThese changes need a restart: cache.memory.\n"
    )
    assert (serves(gateway, "second"), serves(gateway, "third"), gateway.post(ask()).cache) == (
        False,
        True,
        HIT,
    )
    assert gateway.stop() == 0


def test_a_changed_file_is_noticed(configure, serve):
    gateway = serve()
    configure(models=named("second"))
    eventually(lambda: serves(gateway, "second"))
    assert gateway.log.count("is reloaded") == 1


@pytest.fixture
def watching(configure, home, cleanup):
    """A gateway on the file, and on the test's clock."""

    def write(**sections):
        configure(admin_key="admin-secret", listen="127.0.0.1:0", data_dir="state", **sections)

    write()
    gateway = RunningGateway(home / "warmgate.yaml")
    cleanup.callback(gateway.stop)
    return gateway, write


@pytest.mark.parametrize(
    ("cut_at", "problem"),
    [
        ("admin_key", "it sets nothing"),
        ("models:", "it has no `upstreams`"),
        ("upstreams:", "it has no `upstreams`"),
        ("    url:", "needs a `url`"),
        (None, "warmgate.yaml"),
    ],
)
def test_a_file_that_is_half_written_or_gone_is_rejected_once(watching, home, caplog, cut_at, problem):
    (gateway, write), path = watching, home / "warmgate.yaml"
    path.write_text(path.read_text().partition(cut_at)[0]) if cut_at else path.unlink()
    eventually(lambda: gateway.advance(1) or problem in caplog.text)
    for _ in range(3):
        gateway.advance(1)
    assert (caplog.text.count("the old one stays"), serves(gateway, "m")) == (1, True)
    write(models=named("second"))
    eventually(lambda: gateway.advance(1) or serves(gateway, "second"))


def test_a_file_that_stops_before_its_models_is_rejected(watching):
    gateway, write = watching
    write(models={})
    assert "it has no `models`" in gateway.post({}, "/admin/reload", ADMIN).message


def test_with_watch_off_a_changed_file_is_left_alone(watching):
    gateway, write = watching
    write(watch=False)
    assert gateway.post({}, "/admin/reload", ADMIN).status == 200
    write(models=named("second"))
    for _ in range(4):
        gateway.advance(1)
    assert not serves(gateway, "second")


def test_an_app_notices_a_change_made_before_it_started_and_takes_the_admin_call(configure, cleanup):
    configure()
    app = warmgate.create_app("warmgate.yaml")
    configure(models=named("second"), admin_key="admin-secret")
    server = uvicorn.Server(uvicorn.Config(app, lifespan="on", log_config=None, ws="none"))
    listener, gateway = cleanup.enter_context(socket.create_server(("127.0.0.1", 0))), Caller()
    gateway.port = listener.getsockname()[1]
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    cleanup.callback(thread.join)
    cleanup.callback(setattr, server, "should_exit", True)
    eventually(lambda: serves(gateway, "second"))
    configure(models=named("third"), admin_key="admin-secret")
    assert (gateway.post({}, "/admin/reload", ADMIN).status, serves(gateway, "third")) == (200, True)
