"""What a new user sees after the usual slips."""

import os
import subprocess

import pytest

from tests.support.calling import ADMIN
from tests.support.command import COMMAND
from warmgate.cli.banner import banner
from warmgate.cli.main import main
from warmgate.core.config.loading import load_config
from warmgate.stores.data_folder import DataFolder


@pytest.fixture
def banner_of(configure, home):
    def text(**sections):
        configure(data_dir=str(home / "state"), **sections)
        config = load_config(home / "warmgate.yaml", {})
        return banner(config, "http://127.0.0.1:1", DataFolder(config.data_dir))

    return text


@pytest.mark.parametrize("command", ["schema openapi", "--version", "ask Hi --url {url}"])
def test_a_reader_that_has_left_causes_no_complaint(home, gateway, command):
    words = command.format(url=gateway.url).split()
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        ended = subprocess.run([*COMMAND, *words], stdout=pipe, stderr=subprocess.PIPE, check=False)
    assert (ended.returncode, ended.stderr) == (141, b"")


def test_no_command_shows_the_list_of_them(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "run the gateway" in capsys.readouterr().err


def test_a_commands_help_says_what_it_does(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["keys", "revoke", "--help"])
    assert "End a key for good." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "cause"), [([" "], "The question is empty"), (["--max-tokens", "0", "Hi"], "at least 1")]
)
def test_ask_sends_nothing_that_was_not_meant(home, gateway, upstream, capsys, words, cause):
    assert main(["ask", "--url", gateway.url, *words]) == 1
    assert cause in capsys.readouterr().err
    assert upstream.turns == []


def test_the_banner_says_when_similar_questions_are_served(banner_of):
    assert "similar" not in banner_of()
    assert "similar questions up to `fuzzy`" in banner_of(cache={"match": "fuzzy"})
    assert "similar questions" not in banner_of(cache={"match": "fuzzy", "similar": {"shadow": True}})


def test_the_banner_leads_to_the_dashboard_and_shows_no_key(banner_of, home):
    assert f"/ui, with the key in {home / 'state' / 'admin.key'}" in banner_of()
    assert "/ui, with the admin key\n" in banner_of(admin_key="admin-secret")
    assert "/ui" not in banner_of(dashboard={"enabled": False})


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("/chat/completions", "The base URL ends in /v1"),
        ("/v1/v1/messages", "The base URL ends in /v1"),
        ("/v1/chat/completions/chat/completions", "The base URL ends in /v1"),
        ("/v1/completions", "The routes that call a model are /v1/chat/completions, "),
        ("/", "The dashboard is at /ui"),
        ("/health", "/healthz"),
        ("/admin/audit", "turned off in the configuration"),
    ],
)
def test_an_unknown_route_gets_advice_that_fits_it(gateway, path, advice):
    reply = gateway.get(path, ADMIN)
    assert reply.status == 404
    assert advice in reply.json["error"]["message"]
