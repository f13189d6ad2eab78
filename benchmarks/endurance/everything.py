"""The soak's configuration: every feature, with room so small that it is full within minutes."""

TENANTS = ("north", "south", "east")
PATIENCE = 10  # seconds that the gateway waits for a stalled caller


def key_of(tenant: str) -> str:
    return f"endurance-key-of-{tenant}"


def settings(upstream: int, collector: int, valkey: str | None, edition: int = 0) -> dict[str, object]:
    """Each edition replaces one upstream and one key, and changes a weight."""
    apis = {"a": "chat", "b": "chat", "c": "chat", "next": "chat", "vectors": "embeddings"}
    apis |= {"messages": "messages", "responses": "responses"}
    upstreams = {
        name: {"url": f"http://127.0.0.1:{upstream}/{name}/v1", "apis": [api]} for name, api in apis.items()
    }
    upstreams["passing"] = {"url": f"http://127.0.0.1:{upstream}/passing{edition}/v1"}
    return {
        "upstreams": upstreams,
        "models": _models(edition),
        "embedder": {"model": "meanings", "deadline": "500ms"},
        "keys": _keys(edition),
        "tenants": {tenant: {"concurrency": 500, "budget": 1e6} for tenant in TENANTS},
        "prices": {"*": {"input": 1, "output": 2}},
        "cache": {"memory": "8MB", "disk": "8MB", "ttl": "3m", "checkpoint": "20s", "stale_if_error": "1m"}
        | {"similar": {"max_questions": 500}},
        "routing": {"remember_for": "30s"},
        "responses": {"disk": "1MB"},
        "documents": {"memory": "4MB", "workers": 1},
        "audit": {"log": True, "prompts": True, "rotate_at": "1MB", "keep_files": 3},
        "tracing": {"endpoint": f"http://127.0.0.1:{collector}", "max_queued": 500},
        "timeouts": {"first_byte": "3s", "idle": "2s", "keep_alive_every": "1s", "shutdown": "1s"}
        | {"client_header": f"{PATIENCE}s", "client_idle": f"{PATIENCE}s"},
    } | ({"cluster": {"valkey": valkey}} if valkey else {})


def _models(edition: int) -> dict[str, object]:
    pool = [_target("a", weight=1 + edition % 2), _target("b", concurrency=8), _target("c")]
    return {
        "pool": {
            "targets": pool,
            "fallbacks": ["claude"],
            "routing": {"hedge": True, "stall_after": "1s", "breaker": {"max_open_for": "10s", "ramp": "5s"}},
            "canary": {"share": "10%", "targets": [_target("next")]},
            "shadow": _target("passing", share="5%"),
        },
        "similar": {"targets": [_target("a"), _target("c")], "cache": {"match": "semantic"}},
        "claude": {"targets": [_target("messages")], "cache": {"ttl": "10s", "stale_while_revalidate": "1m"}},
        "gpt": {"targets": [_target("responses")]},
        "passing": {"targets": [_target("passing")]},
        "ruled": {"rules": [{"keywords": ["status"], "model": "pool"}, {"model": "gpt"}]},
        "meanings": {"targets": [_target("vectors")]},
        "numbered": {"targets": [_target("vectors", model="numbered")]},
    }


def _keys(edition: int) -> list[dict[str, object]]:
    roomy = {"rpm": 1_000_000, "tpm": 1_000_000_000, "concurrency": 300, "budget": 1e6}
    return [
        *({"key": key_of(tenant), "tenant": tenant, **roomy} for tenant in TENANTS),
        {"key": key_of("hasty"), "tenant": "hasty", "rpm": 20, "concurrency": 1},
        {"key": key_of("poor"), "tenant": "poor", "budget": 0.01},
        {"key": key_of(f"edition-{edition}"), "tenant": "north", **roomy},
    ]


def _target(upstream: str, **fields: object) -> dict[str, object]:
    return {"upstream": upstream, "model": "m", **fields}
