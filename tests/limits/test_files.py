"""The operator's files and settings, at each limit and one past it. The largest limits are lowered."""

import json
from argparse import Namespace

import pytest

from tests.limits.edges import MB, taken_up_to
from tests.support.samples import ask
from warmgate.app.settings import Origin
from warmgate.cache import Cache
from warmgate.cli import ask_files, docs_files, warm
from warmgate.cli.ask import _read_schema
from warmgate.cli.loading import request_file
from warmgate.core.config.loading import load_config
from warmgate.core.errors import SetupError
from warmgate.similar.evaluation import pairs
from warmgate.telemetry import replay_log

PAIR, CALL = '{"a": "x", "b": "y", "same": true}\n', json.dumps(ask()) + "\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (file := tmp_path / "given.jsonl").write_text(text)
        return file

    return save


def test_configuration(saved):
    taken_up_to(MB, lambda size: load_config(saved("watch: true #".ljust(size, "x")), {}), SetupError, "1 MB")


def test_settings(settings):
    def read(**sections):
        return Origin(settings | sections, {}).read()

    def with_targets(count):
        return read(models={"m": {"targets": [{"upstream": "main", "model": f"m{n}"} for n in range(count)]}})

    def with_rules(*rules):
        return read(models=settings["models"] | {"r": {"rules": [*rules, {"model": "m"}]}})

    def with_rule(**conditions):
        return with_rules({"model": "m", **conditions})

    taken_up_to(256, with_targets, SetupError, "256 targets")
    taken_up_to(100, lambda n: with_rules(*[{"model": "m", "keywords": ["a"]}] * (n - 1)), SetupError, "100")
    taken_up_to(1000, lambda count: with_rule(keywords=["a"] * count), SetupError, "1000 values")
    taken_up_to(100, lambda count: with_rule(patterns=["a"] * count), SetupError, "100 values")
    taken_up_to(200, lambda length: with_rule(keywords=["a" * length]), SetupError, "200 characters")
    taken_up_to(1000, lambda length: with_rule(patterns=["a" * length]), SetupError, "1000 characters")
    taken_up_to(5, lambda count: read(structured={"retries": count}), SetupError, "retries")


def read_warm_file(file):
    return warm._read_calls(Namespace(file=file, header=[], tenant=None, api=None))


@pytest.mark.parametrize(
    ("module", "read", "line", "real"),
    [
        (pairs, pairs.read_pairs, PAIR, 64 * MB),
        (warm, read_warm_file, CALL, 256 * MB),
        (replay_log, lambda file: list(replay_log.LogReader(None).read(file)), CALL, 512 * MB),
        (request_file, request_file._entries, CALL, 64 * MB),
    ],
    ids=["pairs", "warm", "replay", "bench"],
)
def test_size(monkeypatch, saved, module, read, line, real):
    assert real == module.MAX_FILE_BYTES
    monkeypatch.setattr(module, "MAX_FILE_BYTES", MB)
    assert len(read(saved(line.ljust(MB)))) == 1
    with pytest.raises(SetupError, match="over 1 MB"):
        read(saved(line.ljust(MB + 1)))


def test_entries(monkeypatch, saved):
    def with_a_question_of(length):
        return pairs.read_pairs(saved(PAIR.replace("x", "x" * length)))

    monkeypatch.setattr(pairs, "MAX_PAIRS", 10)
    taken_up_to(10, lambda count: pairs.read_pairs(saved(PAIR * count)), SetupError, "over 10 pairs")
    taken_up_to(100_000, with_a_question_of, SetupError, "100,000 characters")
    taken_up_to(100_000, lambda count: request_file._entries(saved('"a"\n' * count)), SetupError, "100,000")


def test_cache_library():
    taken_up_to(4096, lambda size: Cache(MB).set(bytes(size), b""), ValueError, "4096 bytes")


def test_attachments(monkeypatch, saved):
    taken_up_to(23 * MB, lambda size: ask_files._part("chat", saved("x" * size)), SetupError, "23 MB")
    taken_up_to(MB, lambda size: _read_schema(saved("{}".ljust(size))), SetupError, "1 MB")
    assert docs_files.LARGEST_FILE == 1024 * MB
    monkeypatch.setattr(docs_files, "LARGEST_FILE", MB)
    taken_up_to(MB, lambda size: docs_files.read_file(saved("x" * size)), ValueError, "1 MB")
