"""The whole conversion, with a check of its result."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from warmgate.app.settings import settle
from warmgate.cli.from_litellm.caching import cache_of
from warmgate.cli.from_litellm.deployments import deployments_in
from warmgate.cli.from_litellm.fallbacks import add_fallbacks, aliases_in
from warmgate.cli.from_litellm.pools import Pools, Section
from warmgate.cli.from_litellm.source import Findings, Part, is_reference, read_source
from warmgate.core.config.access import Dollars
from warmgate.core.config.loading import load_config
from warmgate.core.config.schema import DEFAULT_TENANT
from warmgate.core.config.values import Count, HeaderValue, Seconds, Secret, Weight
from warmgate.core.errors import SetupError

_PERIODS = (("day", ("1d", "24h", "daily")), ("month", ("30d", "31d", "1mo", "monthly")))
_HEALTH_INTERVAL = "300"  # LiteLLM's default


def convert(file: Path) -> tuple[Section, Findings]:
    """The result has no `models` if nothing in the file can be served. Raises SetupError."""
    findings = Findings()
    root = Part(read_source(file), "", findings)
    if "model_list" not in root:
        raise SetupError(f"{file} has no `model_list`. Models in LiteLLM's database are not read.")
    settings, router, general = (root.part(f"{name}_settings") for name in ("litellm", "router", "general"))
    variables = root.part("environment_variables")
    deployments = deployments_in(root, variables, _openai_defaults(settings))
    general.leave_out("max_parallel_requests", "It is for each caller's key; give a key its `concurrency`.")
    pools = Pools(deployments, router, router.take("default_max_parallel_requests", Count))
    cache = cache_of(settings, router, pools)
    aliases = aliases_in([settings.part("model_alias_map"), router.part("model_group_alias")], pools.models)
    add_fallbacks([settings, router], pools.models, aliases, pools.embedders)
    _add_health_checks(general, pools)
    sections = {
        "upstreams": pools.upstreams,
        "models": pools.models,
        "routing": _routing([settings, router]),
        "timeouts": _timeouts(settings, router),
        "cache": cache,
        "prices": pools.prices,
        "keys": _master_key(general, variables),
        "tenants": _overall_limit(general),
    }
    config: Section = {name: section for name, section in sections.items() if section}
    if pools.models:
        if problem := _problem_in(config, findings):
            raise SetupError(f"{file} cannot be converted: {problem}")
        config = _with_budget(config, settings)
    root.leave_out_the_rest()
    return config, findings


def _openai_defaults(settings: Part) -> Section:
    defaults = {key: settings.take(key, HeaderValue) for key in ("api_base", "api_key") if key in settings}
    for key in defaults:
        settings.findings.note(
            settings.place_of(key), "It applies only to `openai/` models without their own."
        )
    return defaults


def _routing(sections: list[Part]) -> Section:
    routing: Section = {}
    breaker = {}
    for section in sections:
        if section.peek("num_retries") == "0":
            section.take("num_retries")
            routing["retry_budget"] = "0%"
            note = "A failed call still moves once to another target, and to each fallback."
            section.findings.note(section.place_of("num_retries"), note)
        # LiteLLM allows so many failures, and acts on the next.
        if (allowed := section.take_known("allowed_fails", Weight)) is not None:
            breaker["failures"] = str(int(allowed) + 1)
            section.findings.note(
                section.place_of("allowed_fails"), "Failures are counted in a row, not by the minute."
            )
        if cooldown := section.take("cooldown_time", Seconds):
            breaker |= {"open_for": cooldown, "max_open_for": cooldown}
    return routing | ({"breaker": breaker} if breaker else {})


def _timeouts(settings: Part, router: Part) -> Section:
    first_byte = settings.take("request_timeout", Seconds)
    if first_byte:
        router.leave_out("timeout", "`litellm_settings.request_timeout` overrides it.")
    timeouts = {
        "first_byte": first_byte or router.take("timeout", Seconds),
        "idle": router.take("stream_timeout", Seconds),
    }
    return {name: value for name, value in timeouts.items() if value}


def _add_health_checks(general: Part, pools: Pools) -> None:
    if not general.is_on("background_health_checks"):
        general.leave_out("health_check_interval", "Background health checks are off.")
        return
    every = general.take("health_check_interval", Seconds) or _HEALTH_INTERVAL
    for upstream in pools.upstreams.values():
        upstream["health_check"] = {"every": every}


def _master_key(general: Part, variables: Part) -> list[Section]:
    if "LITELLM_MASTER_KEY" in variables:
        general.fill_in({"master_key": "os.environ/LITELLM_MASTER_KEY"})
    place = general.place_of("master_key")
    if (key := general.take("master_key", Secret)) is None:
        general.findings.note(place, "There is none, so only this machine is served until you add `keys`.")
        return []
    copied = "" if is_reference(key) else " It is copied as it stood."
    general.findings.note(
        place, f"It became a caller's key; admin routes have their own, `admin_key`.{copied}"
    )
    return [{"key": key, "tenant": DEFAULT_TENANT}]


def _overall_limit(general: Part) -> Section:
    if (concurrency := general.take("global_max_parallel_requests", Count)) is None:
        return {}
    _note_one_tenant(general, "global_max_parallel_requests")
    return {DEFAULT_TENANT: {"concurrency": concurrency}}


def _with_budget(config: Section, settings: Part) -> Section:
    duration = settings.peek("budget_duration")
    period = next((period for period, names in _PERIODS if duration in names), None)
    if period is None:
        settings.leave_out(
            "max_budget", "A budget is for a day or a month, and `budget_duration` is neither."
        )
        return config
    if (budget := settings.take("max_budget", Dollars)) is None or budget in ("0", "0.0"):
        return config
    settings.take("budget_duration")
    quota = config.get("tenants", {}).get(DEFAULT_TENANT, {}) | {"budget": budget, "budget_per": period}
    budgeted = config | {"tenants": {DEFAULT_TENANT: quota}}
    if problem := _problem_in(budgeted, settings.findings):
        for key in ("max_budget", "budget_duration"):
            settings.findings.leave_out(settings.place_of(key), f"The budget would be refused: {problem}")
        return config
    _note_one_tenant(settings, "max_budget")
    return budgeted


def _note_one_tenant(part: Part, key: str) -> None:
    part.findings.note(
        part.place_of(key), f"It covers the tenant `{DEFAULT_TENANT}`, and not any that you add."
    )


def _problem_in(config: dict[str, Any], findings: Findings) -> str | None:
    """What `warmgate check` would say, once the variables are set."""
    with TemporaryDirectory() as empty:
        try:
            settle(load_config(config | {"data_dir": empty}, findings.stand_ins), None, findings.stand_ins)
        except SetupError as error:
            return str(error)
    return None
