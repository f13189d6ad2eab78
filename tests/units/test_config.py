import pytest

from warmgate import SetupError
from warmgate.app.settings import settle
from warmgate.core.addresses import Address
from warmgate.core.config.loading import load_config
from warmgate.core.machine_memory import available_memory

CLEAN = """\
# 团队的配置
listen: 127.0.0.1:5000
upstreams:
  gpu: {url: "http://127.0.0.1:8000/v1", api_key: "${GPU_KEY}"}
models:
  助手:
    targets:
      - {upstream: gpu, model: 1.10}
cache:
  when: always
  ttl: 10m
  memory: 64MB
keys:
  - {key: 007, tenant: no}
"""


@pytest.fixture
def read(tmp_path):
    def read_file(data, **environ):
        file = tmp_path / "warmgate.yaml"
        file.write_bytes(data.encode() if isinstance(data, str) else data)
        environ = {"GPU_KEY": "secret", **environ}
        return settle(load_config(file, environ), file, environ)

    return read_file


def test_values_mean_what_they_say(read):
    config = read(CLEAN)
    assert config.listen == Address("127.0.0.1", 5000)
    assert (config.upstreams["gpu"].api_key, config.upstreams["gpu"].apis) == (
        "secret",
        ("chat", "embeddings"),
    )
    assert config.models["助手"].targets[0].model == "1.10"
    assert (config.cache.ttl, config.cache.memory) == (600, 64 * 1024 * 1024)
    assert (config.keys[0].key, config.keys[0].tenant) == ("007", "no")


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("gbk"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("cache:", "Cache:").replace("always", "ALWAYS").replace("64MB", "64 mb"),
        CLEAN.replace("api_key", "API-Key"),
        CLEAN.replace("  when: always\n", "  <<: {when: always}\n"),
        "---\n" + CLEAN + "limits:\n",
    ],
)
def test_files_as_people_save_them_read_like_clean_ones(read, data):
    assert read(data) == read(CLEAN)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cache: {tll: 1h}", "cache.tll: unknown key; did you mean `ttl`?"),
        ("upstream: {}", "upstream: unknown key; did you mean `upstreams`?"),
        ("cache: {ttl: soon}", "cache.ttl: 'soon' is not a duration"),
        ("cache: {memory: -1}", "cache.memory: '-1' is not a size"),
        ("cache: {when: sometimes}", "cache.when: 'sometimes' is not one of: auto, always"),
        ("cache: {memory: 95%}", "cache.memory: '95' is not a number from 0 to 90"),
        ("cache: {prewarm: {}}", "cache.prewarm: `tokens_per_hour` is missing"),
        ("cache: on", "cache: expected `key: value` pairs"),
        ("listen: 127.0.0.1:99999", "listen: '99999' is not a port"),
        ("listen: 0.0.0.0", "refusing to listen on 0.0.0.0:4141 without `keys`"),
        ("keys: [{key: ''}]", "keys[0].key: is empty"),
        ("keys: [{tenant: a}]", "keys[0]: `key` is missing"),
        ("keys:\n  -\n", "keys[0]: expected"),
        ("keys: [{key: a}, {key: a}]", "keys[1].key: is the same"),
        ("admin_key:", "admin_key: is empty"),
        ("admin_key: ${UNSET}", "admin_key: the environment variable UNSET is not set"),
        ("admin_key: ${EMPTY}", "admin_key: the environment variable EMPTY is empty"),
        ("admin_key: ${NOT-A-NAME}", "admin_key: ${ must begin a variable"),
        ("keys: [{key: ${GPU_KEY}}]", 'put quotes around "${NAME}"'),
        ("cache: {}\ncache: {}", "line 2: `cache` is given twice"),
        ("cache:\n\tttl: 1h", "not tabs"),
        ("- a", "expected `key: value` pairs"),
        ("a: " + "[" * 5000, "nested too deeply"),
        ("#" * 1_100_000, "over 1 MB"),
        (b"\xff\xff\xff", "not UTF-8"),
        ("upstreams: {a: {}}", "upstreams.a: needs a `url` or a `provider`"),
        ("upstreams: {a: {url: gpu:8000}}", "upstreams.a.url: is not a URL"),
        ("upstreams: {a: {url: 'http://u:p@gpu'}}", "holds a user name"),
        ("upstreams: {a: {provider: antropic}}", "did you mean `anthropic`?"),
        ("upstreams: {a: {provider: openai}}", "needs an `api_key`, or OPENAI_API_KEY"),
        ('upstreams: {a: {url: "http://a", headers: {x: "1\\r\\ny: 2"}}}', "cannot be sent in a header"),
        ("models: {m: {targets: [{upstream: locl}]}}", "unknown upstream `locl`; did you mean `local`?"),
        ("models: {m: {targets: []}}", "models.m.targets: is empty"),
        ("models: {m: {targets: [{upstream: local}], fallbacks: [m]}}", "`m` is no other model"),
        ("forward_headers: [Cookie]", "`cookie` is never forwarded"),
        ("cluster: {valkey: x}", "is not a URL such as redis"),
    ],
    ids=lambda value: repr(value[:40]),
)
def test_a_mistake_names_the_file_the_key_and_the_cause(read, text, expected):
    with pytest.raises(SetupError) as caught:
        read(text, EMPTY="")
    assert "warmgate.yaml" in str(caught.value)
    assert expected in str(caught.value)


@pytest.mark.parametrize(
    "text", ["admin_key: 'top secret'", "keys: [{key: top-secret, tenant: [}", "keys: top-secret"]
)
def test_a_message_never_repeats_a_secret(read, text):
    with pytest.raises(SetupError) as caught:
        read(text)
    assert "top" not in str(caught.value)


def test_defaults_escapes_and_relative_paths(read, tmp_path):
    config = read("data_dir: ./${FOLDER:-state}\nadmin_key: a$${B}")
    assert (config.data_dir, config.admin_key) == (tmp_path / "state", "a${B}")


def test_memory_as_a_share_of_the_machine(read):
    assert read("cache: {memory: 25%}").cache.memory == available_memory() // 4


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/pod/box", "pod/memory.max"), ("4:memory:/docker/1", "memory/memory.limit_in_bytes")],
)
def test_a_containers_limit_counts_at_any_level(tmp_path, line, file):
    files = {
        "proc/self/cgroup": line,
        f"sys/fs/cgroup/{file}": "5000000\n",
        "sys/fs/cgroup/pod/box/memory.max": "max",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_memory(tmp_path) == 5_000_000


def test_with_no_key_in_the_environment_the_local_model_is_served(read):
    assert list(read("", OPENAI_API_KEY=" ").models) == ["local"]


def test_every_provider_with_a_key_is_served(read):
    config = read("", OPENAI_API_KEY="a", ANTHROPIC_API_KEY="b")
    assert {"openai/*", "gpt-*", "anthropic/*", "claude-*"} <= set(config.models)
    assert "local" not in config.models


@pytest.mark.parametrize(
    ("value", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":5000", "http://127.0.0.1:5000/v1"),
        ("[::]:5000", "http://[::1]:5000/v1"),
        ("box.example", "http://box.example:11434/v1"),
        ("https://box.example/", "https://box.example/v1"),
    ],
)
def test_ollama_host_in_its_usual_forms(read, value, url):
    assert read("", OLLAMA_HOST=value).upstreams["ollama"].url == url


def test_a_key_from_the_environment_goes_only_where_it_belongs(read):
    def found(text="", **environ):
        upstream = read(text, OPENAI_API_KEY="k", **environ).upstreams["openai"]
        return upstream.url, upstream.api_key

    assert found(OPENAI_BASE_URL="https://other.example/v1") == ("https://other.example/v1", "k")
    assert found(OPENAI_BASE_URL="http://localhost:4141/v1") == ("https://api.openai.com/v1", "k")
    assert found("upstreams: {openai: {provider: openai, url: 'http://x.example'}}") == (
        "http://x.example",
        None,
    )
