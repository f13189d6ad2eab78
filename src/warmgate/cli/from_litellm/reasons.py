"""Why a key of LiteLLM's is left out, and what to use in its place."""

import re

# By a key's name. The first that fits is used.
_REASONS = (
    ("rpm|tpm", "A target's rate is not limited; one that answers 429 rests for its Retry-After."),
    (
        "num_retries|max_retries|.*retry_policy|retry_after|max_fallbacks|.*num_retries.*",
        "Retries are not counted: a failed call tries each other target once, then the fallbacks, within "
        "`routing.retry_budget`. A model with one target and no fallback is not retried.",
    ),
    ("content_policy_fallbacks", "A provider's refusal goes back to the caller."),
    (
        "allowed_fails.*|cooldown_time|disable_cooldowns",
        "One breaker covers all failures; see `routing.breaker`.",
    ),
    (
        "enable_pre_call_checks",
        "`context_fallbacks` are tried when a provider says that a prompt is too long.",
    ),
    ("api_version", "Azure is called through /openai/v1, which takes no version."),
    (
        "drop_params|additional_drop_params|modify_params|allowed_openai_params",
        "A request goes upstream as it came. A translated one is fitted to the upstream's `profile`.",
    ),
    (
        "temperature|top_p|top_k|seed|stop|stream|max_tokens|max_completion_tokens|reasoning_effort|thinking"
        "|extra_body|default_litellm_params|.*_penalty|response_format|dimensions|num_ctx",
        "The gateway adds no parameters to a request; callers send their own.",
    ),
    (
        "ssl_verify|ssl_cert.*",
        "Certificates are always checked; give your own authority as an upstream's `ca_file`.",
    ),
    (
        "database_url|store_model_in_db",
        "Keys, teams, budgets and models in LiteLLM's database are not read. Make keys with `warmgate keys`.",
    ),
    (
        ".*redis.*|.*prisma.*|.*database.*|.*_db_.*|proxy_batch.*|proxy_budget.*",
        "No database server is needed: state is kept in memory and in the data folder.",
    ),
    (
        ".*callbacks?|callback_settings|langfuse.*|alert.*|.*spend_logs.*|.*logging.*|otel.*|prometheus.*",
        "There are no callbacks or alerts; use `metrics`, `tracing` and `audit`.",
    ),
    ("set_verbose|json_logs|debug.*", "Logging is not set in this file."),
    ("telemetry", "Warmgate reports to nobody."),
    (".*jwt.*", "Set `jwt` yourself, with the issuer and the audience."),
    (
        ".*budget.*|.*team.*|.*key_generat.*|access_groups|.*internal_user.*",
        "Limits, budgets and allowed models belong to `keys` and `tenants`; set them there.",
    ),
    (".*guardrail.*|prompt_injection.*|policies|policy_attachments", "There are no guardrails."),
    ("mcp.*|agents?|agent_list", "MCP servers and agents are not proxied."),
    ("pass_through_endpoints|(files|finetune|assistant)_settings", "These routes are not proxied."),
    (".*tag.*", "There are no tags; a model's `rules` can choose by tenant or by content."),
    ("custom_auth", "No code of yours is loaded; use `keys` or `jwt`."),
    ("key_management.*", "Secrets come from the environment."),
    ("forward_.*headers.*", "Name the headers to forward in `forward_headers`."),
    (".*cost.*", "Only prices by the token are kept, and they need both an input and an output price."),
)
_BY_PLACE = (
    ("model_info", "It only describes the model."),
    ("cache_params", "The cache is kept in memory and in the data folder, with no server."),
)


def reason_for(key: str, place: str) -> str:
    if place == "environment_variables":
        return "Warmgate sets no variables; put any that it needs in its environment."
    is_descriptive = "cost" not in key and key != "access_groups"
    for ending, reason in _BY_PLACE:
        if place.endswith(ending) and is_descriptive:
            return reason
    fitting = (reason for names, reason in _REASONS if re.fullmatch(names, key[:80]))
    return next(fitting, "There is no rule to convert it.")
