"""The examples in the docs work, and the reference is complete."""

import re
import shlex
from pathlib import Path

import pytest
import yaml
from msgspec import structs

from tests.support.command import run
from warmgate.app.settings import settle
from warmgate.core.config import schema
from warmgate.core.config.loading import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [pytest.param(text, id=page.name) for page in PAGES for text in pattern.findall(page.read_text())]


@pytest.fixture
def documented(home, serve, settings):
    """A gateway that serves the name which the examples use."""
    models = {"local": {"targets": [{"upstream": "main"}]}}
    (home / "warmgate.yaml").write_text(
        yaml.safe_dump({"upstreams": settings["upstreams"], "models": models})
    )
    return serve()


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(documented, code, capsys):
    names = {}
    exec(code.replace("http://127.0.0.1:4141", documented.url), names)
    if "client" in names:
        names["client"].close()
    assert "print(" not in code or "hit; detail=exact" in capsys.readouterr().out


@pytest.mark.parametrize("text", blocks("yaml"))
def test_configurations_are_valid(tmp_path, text):
    (file := tmp_path / "example.yaml").write_text(text)
    environ = {name: name for name in re.findall(r"\$\{(\w+)", text)}
    assert settle(
        load_config(file, environ), file, environ, keys_of=lambda _: []
    ).models  # so it asks no database


@pytest.mark.parametrize("session", blocks("console"))
def test_commands_run(documented, session):
    for line in session.splitlines():
        result = run(*shlex.split(line.removeprefix("$ warmgate ")))
        assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("lines", blocks("json"))
def test_the_warm_file_is_accepted(documented, home, lines):
    (home / "calls.jsonl").write_text(lines)
    assert run("cache", "warm", "calls.jsonl").stdout.endswith(" 0 failed.\n")


def test_the_defaults_shown_are_the_real_ones(tmp_path):
    (shown,) = (block.values[0] for block in blocks("yaml") if block.id == "configuration.md")
    (file := tmp_path / "defaults.yaml").write_text(shown)
    assert load_config(file, {}) == schema.Config()


def test_every_key_is_documented():
    words = {word for page in PAGES for word in re.findall(r"\w+", page.read_text())}
    sections = schema.Section.__subclasses__()
    for section in sections:
        sections += section.__subclasses__()
    keys = {field.name for section in sections for field in structs.fields(section)}
    assert keys - words == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
