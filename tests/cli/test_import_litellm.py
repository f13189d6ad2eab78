import copy
import random
import re
import stat

import pytest
import yaml

from tests.support import samples
from tests.support.command import run
from warmgate.cli.from_litellm.conversion import convert
from warmgate.cli.from_litellm.writing import account, config_text
from warmgate.core.config.loading import load_config
from warmgate.core.errors import SetupError

TEAM = """
model_list:
  - model_name: 助手
    litellm_params:
      model: azure/chat-eu
      api_base: https://eu.example/
      api_key: os.environ/EU_KEY
      api_version: 2024-10-21
      tpm: 4000000
      timeout: 90
    model_info: {input_cost_per_token: 2.5e-7, output_cost_per_token: 0.000002, id: eu}
  - model_name: 助手
    litellm_params: {model: hosted_vllm/org/chat-eu, api_base: os.environ/GPU, tpm: 1000000,
                     max_parallel_requests: 8, temperature: 0.2}
  - model_name: claude
    litellm_params: {model: claude-haiku-4-5, litellm_credential_name: main}
  - model_name: openai/*
    litellm_params: {model: openai/*, api_key: sk-written-out}
  - model_name: vectors
    litellm_params: {model: text-embedding-3-small}
  - model_name: nova
    litellm_params: {model: bedrock/nova, aws_secret_access_key: sk-of-aws}
credential_list:
  - {credential_name: main, credential_values: {api_key: os.environ/CLAUDE_KEY}}
litellm_settings:
  cache: True
  cache_params: {type: redis, ttl: 600, password: sk-of-redis, supported_call_types: [acompletion]}
  request_timeout: 120
  num_retries: 3
  default_fallbacks: [claude]
  context_window_fallbacks: [{助手: [claude]}]
router_settings:
  model_group_alias: {chat: 助手}
  fallbacks: [{助手: [nova, claude]}, {claude: [openai/gpt-5-nano, 助手]}]
  allowed_fails: 2
  cooldown_time: 300
general_settings: {master_key: os.environ/MASTER, global_max_parallel_requests: 50, made_up: 1}
environment_variables: {EU_KEY: sk-in-variables}
"""


@pytest.fixture
def converted(tmp_path):
    def of(source):
        (file := tmp_path / "litellm.yaml").write_text(
            source if isinstance(source, str) else yaml.dump(source)
        )
        config, findings = convert(file)
        left_out = {place: reason for reason, places in findings.left_out.items() for place in places}
        return yaml.safe_load(config_text(config)), left_out

    return of


def listing(*params, **sections):
    return {"model_list": [{"model_name": "m", "litellm_params": each} for each in params], **sections}


def test_a_teams_file_is_converted(converted):
    config, _ = converted(TEAM)
    assert config["upstreams"]["azure"] == {
        "provider": "azure",
        "url": "https://eu.example/openai/v1",
        "headers": {"api-key": "${EU_KEY}"},
        "timeouts": {"first_byte": 90},
    }
    assert config["upstreams"]["anthropic"] == {"provider": "anthropic", "api_key": "${CLAUDE_KEY}"}
    models = config["models"]
    assert (
        models["chat"]
        == models["助手"]
        == {
            "targets": [
                {"upstream": "azure", "model": "chat-eu", "weight": 1_000_000},
                {"upstream": "vllm", "model": "org/chat-eu", "concurrency": 8, "weight": 250_000},
            ],
            "routing": {"strategy": "weighted"},
            "fallbacks": ["claude", "openai/gpt-5-nano"],
            "context_fallbacks": ["claude"],
        }
    )
    assert models["openai/gpt-5-nano"]["targets"] == [{"upstream": "openai", "model": "gpt-5-nano"}]
    assert models["vectors"].keys() == {"targets", "cache"}
    assert (config["cache"], models["vectors"]["cache"]) == (
        {"when": "always", "ttl": 600},
        {"when": "never"},
    )
    assert config["routing"] == {"breaker": {"failures": 3, "open_for": 300, "max_open_for": 300}}
    assert config["timeouts"] == {"first_byte": 120}
    assert config["prices"] == {"azure/chat-eu": {"input": 0.25, "output": 2}}
    assert config["keys"] == [{"key": "${MASTER}", "tenant": "default"}]
    assert config["tenants"] == {"default": {"concurrency": 50}}


def test_all_that_is_left_out_is_listed(converted):
    assert converted(TEAM)[1].keys() == {
        "model_list[0](助手).litellm_params.api_version",
        "model_list[0](助手).litellm_params.tpm",
        "model_list[0](助手).model_info.id",
        "model_list[1](助手).litellm_params.tpm",
        "model_list[1](助手).litellm_params.temperature",
        "model_list[5](nova)",
        "litellm_settings.cache_params.password",
        "litellm_settings.num_retries",
        "router_settings.fallbacks[0].助手[0](nova)",
        "general_settings.made_up",
        "environment_variables.EU_KEY",
    }


def test_the_result_passes_check_and_no_secret_is_read_or_shown(home, monkeypatch):
    (home / "config.yaml").write_bytes(TEAM.replace("\n", "\r\n").encode("gbk"))
    for name in ("EU_KEY", "CLAUDE_KEY", "MASTER", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, f"sk-from-{name}")
    monkeypatch.setenv("GPU", "http://gpu.example/v1")
    result, written = run("import", "litellm", "config.yaml"), home / "warmgate.yaml"
    assert (result.returncode, result.stderr) == (0, "")
    assert "variables: CLAUDE_KEY, EU_KEY, GPU, MASTER, OPENAI_API_KEY." in result.stdout
    assert "sk-" not in result.stdout
    assert re.findall(r"sk-[\w-]+", written.read_text()) == ["sk-written-out"]
    assert stat.S_IMODE(written.stat().st_mode) == 0o600
    assert run("check").returncode == 0
    assert "exists already" in run("import", "litellm", "config.yaml").stderr
    assert (
        "the file to convert"
        in run("import", "litellm", "config.yaml", "-o", "config.yaml", "--force").stderr
    )


def test_the_converted_gateway_falls_back_and_caches(converted, start, new_upstream):
    broken, backup = new_upstream(), new_upstream()
    broken.script = lambda turn: turn.reply({"error": {"message": "down"}}, 500)
    source = listing(
        {"model": "openai/large", "api_base": broken.url},
        litellm_settings={"cache": True, "fallbacks": [{"m": ["spare"]}]},
    )
    spare = {"model": "azure/small", "api_base": backup.url.removesuffix("/v1"), "api_key": "k"}
    source["model_list"].append({"model_name": "spare", "litellm_params": spare})
    backup.script = lambda turn: turn.reply(samples.completion("From the spare"))
    gateway = start(**converted(source)[0])
    for model in ("m", "spare", "spare"):
        reply = gateway.post(samples.ask(model=model, temperature=1))
        assert reply.json["choices"][0]["message"]["content"] == "From the spare"
    assert [(each.target, each.headers["api-key"], each.json["model"]) for each in backup.posts] == [
        ("/openai/v1/chat/completions", "k", "small")
    ] * 2


@pytest.mark.parametrize(
    ("params", "upstream"),
    [
        ({"model": "gpt-5", "api_key": ""}, {"provider": "openai", "api_key": "${OPENAI_API_KEY}"}),
        ({"model": "openai/x", "api_base": "http://gpu.example/v1/"}, {"url": "http://gpu.example/v1"}),
        (
            {"model": "openai/x", "api_base": "os.environ/U", "api_key": "a${b"},
            {"url": "${U}", "api_key": "a$${b"},
        ),
        ({"model": "ollama_chat/qwen3:8b"}, {"provider": "ollama"}),
        (
            {"model": "ollama_chat/x", "api_base": "http://gpu.example/api/chat", "request_timeout": 5},
            {"provider": "ollama", "url": "http://gpu.example", "timeouts": {"first_byte": 5}},
        ),
        (
            {"model": "mistral/x", "api_base": "https://eu.example", "api_key": "k"},
            {"provider": "mistral", "url": "https://eu.example/v1", "api_key": "k"},
        ),
        (
            {"model": "x", "custom_llm_provider": "cerebras"},
            {"url": "https://api.cerebras.ai/v1", "api_key": "${CEREBRAS_API_KEY}"},
        ),
        (
            {"model": "azure/x"},
            {
                "provider": "azure",
                "url": "${AZURE_API_BASE}/openai/v1",
                "headers": {"api-key": "${AZURE_API_KEY}"},
            },
        ),
        (
            {
                "model": "azure/x",
                "api_base": "https://a.example/openai/deployments/x?v=1",
                "azure_ad_token": "t",
            },
            {"provider": "azure", "url": "https://a.example/openai/v1", "api_key": "t"},
        ),
    ],
)
def test_upstreams(converted, params, upstream):
    assert list(converted(listing(params))[0]["upstreams"].values()) == [upstream]


def test_a_private_server_never_turns_into_the_public_service(converted):
    config, left_out = converted(listing({"model": "openai/x", "api_base": "gpu.example:8000"}))
    assert "models" not in config
    assert "api_base" in left_out["model_list[0](m)"]
    moved = listing({"model": "gpt-5"}, environment_variables={"OPENAI_API_BASE": "http://gpu.example"})
    assert converted(moved)[0]["upstreams"] == {"server": {"url": "${OPENAI_API_BASE}"}}


@pytest.mark.parametrize(
    ("provider", "variable", "key"),
    [
        ("anthropic", "ANTHROPIC_BASE_URL", "url"),
        ("mistral", "MISTRAL_AZURE_API_BASE", "url"),
        ("nvidia_nim", "NVIDIA_NIM_API_BASE", "url"),
        ("llamafile", "LLAMAFILE_API_BASE", "url"),
        ("fireworks_ai", "FIREWORKS_API_BASE", "url"),
        ("gemini", "GOOGLE_API_KEY", "api_key"),
        ("together_ai", "TOGETHER_API_KEY", "api_key"),
        ("hosted_vllm", "HOSTED_VLLM_API_KEY", "api_key"),
    ],
)
def test_a_variable_that_the_file_sets_is_used_as_litellm_uses_it(converted, provider, variable, key):
    config, _ = converted(listing({"model": f"{provider}/x"}, environment_variables={variable: "set"}))
    (upstream,) = config["upstreams"].values()
    assert upstream[key] == f"${{{variable}}}"


def test_fireworks_short_names(converted):
    names = {
        "glm": "accounts/fireworks/models/glm",
        "glm-fast": "accounts/fireworks/routers/glm-fast",
        "routers/glm": "accounts/fireworks/routers/glm",
        "accounts/me/models/glm": "accounts/me/models/glm",
    }
    config, _ = converted(listing(*({"model": f"fireworks_ai/{name}"} for name in names)))
    assert [each["model"] for each in config["models"]["m"]["targets"]] == list(names.values())


def test_of_two_settings_the_one_that_litellm_obeys_is_kept(converted):
    source = {
        "model_list": [{"model_name": name, "litellm_params": {"model": "gpt-a"}} for name in "abc"],
        "litellm_settings": {"request_timeout": 10, "fallbacks": [{"a": ["b"]}], "default_fallbacks": ["c"]},
        "router_settings": {"timeout": 20, "fallbacks": [{"*": ["b"]}]},
    }
    config, left_out = converted(source)
    assert config["timeouts"] == {"first_byte": 10}
    assert config["models"]["a"]["fallbacks"] == config["models"]["a"]["context_fallbacks"] == ["c"]
    assert left_out.keys() == {"router_settings.timeout", "litellm_settings.fallbacks"}


def test_a_limit_reaches_only_the_targets_that_litellm_limits(converted):
    config, left_out = converted(listing({"model": "gpt-a"}, general_settings={"max_parallel_requests": 2}))
    assert "concurrency" not in config["models"]["m"]["targets"][0]
    assert "key" in left_out["general_settings.max_parallel_requests"]
    targets = {"model": "gpt-a"}, {"model": "gpt-a", "rpm": 60}
    config, _ = converted(listing(*targets, router_settings={"default_max_parallel_requests": 2}))
    assert [each.get("concurrency") for each in config["models"]["m"]["targets"]] == [2, None]


def test_weights_that_are_all_zero_give_way_to_the_rates(converted):
    config, _ = converted(listing(*({"model": "gpt-a", "weight": 0, "rpm": rpm} for rpm in (1, 3))))
    assert [each["weight"] for each in config["models"]["m"]["targets"]] == [1, 3]


def test_caching_only_messages_counts_as_caching(converted):
    settings = {"cache": True, "cache_params": {"supported_call_types": ["aanthropic_messages"]}}
    assert converted(listing({"model": "gpt-a"}, litellm_settings=settings))[0]["cache"] == {"when": "always"}


def test_a_nested_include_may_lie_beside_the_first_file(converted, tmp_path):
    (tmp_path / "teams").mkdir()
    (tmp_path / "teams/one.yaml").write_text("include: [more.yaml]")
    (tmp_path / "more.yaml").write_text(yaml.dump(listing({"model": "gpt-b"})))
    assert list(converted({"include": ["teams/one.yaml"]})[0]["models"]) == ["m"]


def test_order_becomes_priority_and_an_idle_cache_stays_off(converted):
    config, _ = converted(
        listing({"model": "gpt-a"}, {"model": "gpt-b", "order": 5}, {"model": "gpt-c", "order": 0})
    )
    assert [each["priority"] for each in config["models"]["m"]["targets"]] == [3, 2, 1]
    assert (config["models"]["m"]["routing"], config["cache"]) == (
        {"strategy": "priority"},
        {"when": "never"},
    )


def test_a_budget_is_kept_only_where_it_can_be_held(converted):
    settings = {"max_budget": 100, "budget_duration": "30d"}
    server = {"model": "openai/x", "api_base": "http://gpu.example/v1"}
    priced = server | {"input_cost_per_token": 1e-6, "output_cost_per_token": 1e-6}
    config, _ = converted(listing(priced, litellm_settings=settings))
    assert config["tenants"] == {"default": {"budget": 100, "budget_per": "month"}}
    config, left_out = converted(listing(server, litellm_settings=settings))
    assert "tenants" not in config
    assert "price" in left_out["litellm_settings.max_budget"]


def test_the_overall_limit_holds_with_no_master_key(converted, start, upstream):
    server = {"model": "openai/x", "api_base": upstream.url}
    gateway = start(**converted(listing(server, general_settings={"global_max_parallel_requests": 1}))[0])
    upstream.hold()
    first = gateway.begin(samples.ask("One"))
    turn = upstream.next_turn()
    assert gateway.post(samples.ask("Two")).status == 429
    turn.reply(samples.completion())
    assert first.status == 200


def test_included_files_extend_the_list_once(converted, tmp_path):
    (tmp_path / "more.yaml").write_text(yaml.dump(listing({"model": "gpt-b"}, include=["litellm.yaml"])))
    config, _ = converted(listing({"model": "gpt-a"}, include=["more.yaml"]))
    assert [each["model"] for each in config["models"]["m"]["targets"]] == ["gpt-a", "gpt-b"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("", "not a LiteLLM"), ("upstreams: {}", "no `model_list`"), ("include: [gone.yaml]", "gone.yaml")],
)
def test_another_kind_of_file_is_refused(converted, text, complaint):
    with pytest.raises(SetupError, match=complaint):
        converted(text)


def places_in(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places_in(node[key])


def test_whatever_is_wrong_in_a_file_the_result_loads(tmp_path):
    chance, team = random.Random(3), yaml.load(TEAM, yaml.BaseLoader)
    odd = [
        None,
        "",
        "*",
        "a*b",
        "-1",
        "1e999",
        "nan",
        "${",
        "os.environ/X",
        "os.environ/",
        "a\nb",
        [],
        [[1]],
        {"a": {}},
    ]
    for _ in range(60):
        source = copy.deepcopy(team)
        for node, key in chance.sample(list(places_in(source))[1:], 4):
            node[key] = copy.deepcopy(chance.choice(odd))
        (file := tmp_path / "litellm.yaml").write_text(yaml.dump(source))
        config, findings = convert(file)
        (file := tmp_path / "warmgate.yaml").write_text(config_text(config))
        assert list(load_config(file, findings.stand_ins).models) == list(config.get("models", ()))
        assert "sk-" not in "".join(account(findings))
