import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from msgspec import structs

from tests.support.command import run
from warmgate.core.config.json_schema import config_schema
from warmgate.core.config.loading import load_config
from warmgate.core.config.schema import Config
from warmgate.core.errors import SetupError

ROOT = Path(__file__).parents[2]
EXAMPLES = [
    pytest.param(text, id=page.name)
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    for text in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
]
VALIDATOR = jsonschema.Draft7Validator(config_schema())


def as_json(text):
    """As in an editor, a date is text."""
    return json.loads(json.dumps(yaml.safe_load(text), default=str))


def complaints(text):
    return [error.message for error in VALIDATOR.iter_errors(as_json(text))]


def test_the_command_prints_a_valid_schema_with_every_section():
    schema = json.loads(run("schema", "config").stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    assert list(schema["properties"]) == [field.name for field in structs.fields(Config)]
    assert schema["definitions"]["CacheConfig"]["properties"]["ttl"]["default"] == 3600


@pytest.mark.parametrize("text", EXAMPLES)
def test_every_example_in_the_docs_fits(text):
    assert complaints(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "",
        "cache:",
        "cache: {ttl: , when: }",
        "cache: {ttl: 90, memory: 25%, max_entry: 1.5 MiB, ttl_jitter: 0.1, persist: 'no'}",
        "cache: {ttl: '${TTL}', when: '${WHEN:-auto}', persist: '${KEEP:-true}'}",
        "models: {a: {targets: {upstream: 7}, fallbacks: b}}",
        "keys: [{key: k, expires: 2030-01-31, budget: $5, rpm: 1_000}]",
        "listen: 8080",
    ],
)
def test_what_the_gateway_reads_fits(text):
    load_config(as_json(text), {"TTL": "1h"})
    assert complaints(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "cahce: {}",
        "cache: {tll: 1h}",
        "cache: {ttl: 1 hour}",
        "cache: {ttl: 0}",
        "cache: {when: allways}",
        "cache: {memory: lots}",
        "cache: {persist: maybe}",
        "cache: {slab_growth: 3}",
        "cache: [ttl]",
        "admin_key:",
        "keys: [{tenant: a}]",
        "keys: [{key: k, rpm: 1.5}]",
        "upstreams: {a: {url: gpu.example}}",
        "upstreams: {a: {apis: [chats]}}",
        "models: {a: {targets: [{upstream: a, wieght: 2}]}}",
        "models: {a: {routing: {breaker: {failure: 2}}}}",
        "structured: {retries: 9}",
    ],
)
def test_typos_fit_neither_the_schema_nor_the_gateway(text):
    assert complaints(text)
    with pytest.raises(SetupError):
        load_config(yaml.safe_load(text), {})
