"""From a deployment's provider, address and key to an upstream."""

from types import MappingProxyType
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from warmgate.cli.from_litellm.source import Part, is_reference
from warmgate.core.config.values import HeaderName, HeaderValue, Seconds, Secret, Url
from warmgate.dialects.providers import GENERIC, PROVIDERS


class NotServedError(Exception):
    """Why a whole deployment is left out."""


class Service(NamedTuple):
    preset: str | None = None
    url: str | None = None
    key_variable: str | None = None
    url_variables: tuple[str, ...] = ()


_PRESETS = ("anthropic", "deepseek", "moonshot", "groq", "mistral", "openrouter", "gemini", "xai")
_OLLAMA = Service("ollama", url_variables=("OLLAMA_API_BASE",))
# By LiteLLM's name for each.
_SERVICES = MappingProxyType(
    {name: Service(name, url_variables=(f"{name.upper()}_API_BASE",)) for name in _PRESETS}
    | {
        "openai": Service("openai", url_variables=("OPENAI_BASE_URL", "OPENAI_API_BASE")),
        "perplexity": Service("perplexity", None, "PERPLEXITYAI_API_KEY", ("PERPLEXITY_API_BASE",)),
        "dashscope": Service(
            "qwen", "https://dashscope.aliyuncs.com/compatible-mode/v1", url_variables=("DASHSCOPE_API_BASE",)
        ),
        "azure": Service("azure", "os.environ/AZURE_API_BASE", "AZURE_API_KEY"),
        "hosted_vllm": Service("vllm", "os.environ/HOSTED_VLLM_API_BASE"),
        "ollama": _OLLAMA,
        "ollama_chat": _OLLAMA,
        "custom_openai": Service(),
        "openai_like": Service(url="os.environ/OPENAI_LIKE_API_BASE"),
        "litellm_proxy": Service(None, "os.environ/LITELLM_PROXY_API_BASE", "LITELLM_PROXY_API_KEY"),
        "lm_studio": Service(url="os.environ/LM_STUDIO_API_BASE"),
        "llamafile": Service("llama.cpp", "http://127.0.0.1:8080/v1"),
        "xinference": Service(url="os.environ/XINFERENCE_API_BASE"),
        "cerebras": Service(None, "https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
        "deepinfra": Service(None, "https://api.deepinfra.com/v1/openai", "DEEPINFRA_API_KEY"),
        "fireworks_ai": Service(None, "https://api.fireworks.ai/inference/v1", "FIREWORKS_AI_API_KEY"),
        "nvidia_nim": Service(None, "https://integrate.api.nvidia.com/v1", "NVIDIA_NIM_API_KEY"),
        "sambanova": Service(None, "https://api.sambanova.ai/v1", "SAMBANOVA_API_KEY"),
        "together_ai": Service(None, "https://api.together.ai/v1", "TOGETHERAI_API_KEY"),
        "volcengine": Service(None, "https://ark.cn-beijing.volces.com/api/v3", "VOLCENGINE_API_KEY"),
        "zai": Service(None, "https://api.z.ai/api/paas/v4", "ZAI_API_KEY"),
    }
)
_BARE_NAMES = (
    *(
        (pattern.rstrip("*"), name)
        for name in ("openai", "anthropic")
        for pattern in PROVIDERS[name].bare_names
    ),
    ("ft:gpt-", "openai"),
)
_AZURE_IDENTITY = ("tenant_id", "client_id", "azure_ad_token_provider", "azure_username")
_OURS_TO_SET = ("host", "content-type", "content-length", "content-encoding", "accept-encoding", "connection")


def provider_and_model(params: Part) -> tuple[str, str]:
    """Raises NotServedError."""
    if (model := params.take("model")) is None:
        raise NotServedError("It has no `litellm_params.model`.")
    prefix, slash, rest = model.partition("/")
    if provider := params.take_known("custom_llm_provider"):
        model = rest if slash and prefix == provider else model
    elif is_reference(prefix) or prefix == "*":
        raise NotServedError("Its provider cannot be told from the file; write it as in `openai/NAME`.")
    elif slash:
        provider, model = prefix, rest
    elif (provider := next((name for start, name in _BARE_NAMES if model.startswith(start)), None)) is None:
        raise NotServedError("Its provider cannot be told from the file; write it as in `openai/NAME`.")
    if provider not in _SERVICES:
        raise NotServedError(
            f"`{provider}` is not converted. If it has an OpenAI-compatible URL, add that as an upstream."
        )
    if provider in ("openai", "azure"):
        # These choose among LiteLLM's own adapters.
        for adapter in ("responses/", "o_series/", "gpt5_series/"):
            model = model.removeprefix(adapter)
    if provider == "fireworks_ai" and not model.startswith("accounts/"):
        model = f"accounts/fireworks/models/{model}"
    if not model:
        raise NotServedError("It names no model.")
    return provider, model


def upstream_of(provider: str, params: Part, variables: Part) -> dict[str, Any]:
    """`variables` are those that LiteLLM's file sets. Raises NotServedError."""
    service = _SERVICES[provider]
    preset = PROVIDERS.get(service.preset or "", GENERIC)
    url = _url(service, params, variables)
    if url is None and preset.url is None:
        raise NotServedError("It has no `api_base`.")
    homes = {_host(each) for each in (preset.url, service.url) if each} - {None}
    is_home = url is None or provider in ("azure", "litellm_proxy") or _host(url) in homes
    if provider == "gemini" and url is not None:
        if not is_home:
            raise NotServedError("Its `api_base` speaks Gemini's own API, and not OpenAI's.")
        url = None
    upstream: dict[str, Any] = {
        # Any server may stand behind `openai/`, and few have all that the preset would ask of it.
        "provider": None if provider == "openai" and not is_home else service.preset,
        "url": _azure_url(url, params) if provider == "azure" and url else url,
    }
    headers = _headers(params)
    if provider == "azure" and "api_key" not in params and "azure_ad_token" in params:
        upstream["api_key"] = _secret(params, "azure_ad_token")
    else:
        if provider == "azure" and "api_key" not in params and any(k in params for k in _AZURE_IDENTITY):
            raise NotServedError("Signing in through Entra ID is not supported; give it an `api_key`.")
        usual = service.key_variable or next(iter(preset.key_variables), None)
        if "api_key" not in params and usual and is_home:
            params.fill_in({"api_key": f"os.environ/{usual}"})
        elif "api_key" not in params and usual:
            note = f"LiteLLM would send {usual} to this `api_base`. If it should get a key, add `api_key`."
            params.findings.note(params.place, note)
        key = _secret(params, "api_key")
        if key is None and upstream["url"] is None and preset.key_variables:
            raise NotServedError("It has no usable `api_key`.")
        if provider == "azure" and key:
            headers["api-key"] = key
        else:
            upstream["api_key"] = key
    upstream |= {"headers": headers, "timeouts": _timeouts(params)}
    return {name: value for name, value in upstream.items() if value}


def _host(url: str) -> str | None:
    return None if is_reference(url) else urlsplit(url).hostname


def _url(service: Service, params: Part, variables: Part) -> str | None:
    key = "base_url" if "base_url" in params and "api_base" not in params else "api_base"
    moved = next((f"os.environ/{name}" for name in service.url_variables if name in variables), None)
    params.fill_in({key: moved or service.url})
    if key not in params:
        return None
    if (url := params.take(key, Url)) is None:
        # Going on without it would send the prompts to the provider's public service.
        raise NotServedError("Its `api_base` cannot be used.")
    return url.rstrip("/").removesuffix("/chat/completions").removesuffix("/messages")


def _azure_url(url: str, params: Part) -> str:
    if url.endswith("}"):
        note = "The variable must be like https://NAME.openai.azure.com, with no last slash."
        params.findings.note(params.place_of("api_base"), note)
    scheme, _, rest = url.partition("?")[0].rpartition("://")
    resource = f"{rest}/".partition("/openai/")[0].rstrip("/")
    return f"{scheme}://{resource}/openai/v1" if scheme else f"{resource}/openai/v1"


def _secret(params: Part, key: str) -> str | None:
    secret = params.take(key, Secret)
    if secret is not None and not is_reference(secret):
        params.findings.note(
            params.place_of(key), 'A key is copied as it stood; "${NAME}" keeps it out of the file.'
        )
    return secret


def _headers(params: Part) -> dict[str, str]:
    headers = {}
    for part in (params.part("headers"), params.part("extra_headers")):
        for name in part:
            if name.lower() in _OURS_TO_SET:
                part.leave_out(name, "The gateway sets this header itself.")
            elif part.findings.value(name, HeaderName, part.place_of(name)) is None:
                part.take(name, HeaderValue)
            elif (value := part.take(name, HeaderValue)) is not None:
                headers[name.lower()] = value
    if organization := params.take("organization", HeaderValue):
        headers["openai-organization"] = organization
    return headers


def _timeouts(params: Part) -> dict[str, str]:
    timeouts = {"first_byte": params.take("timeout", Seconds), "idle": params.take("stream_timeout", Seconds)}
    if timeouts["idle"]:
        note = (
            "It became `timeouts.idle`, between a stream's chunks. The first waits for `timeouts.first_byte`."
        )
        params.findings.note(params.place_of("stream_timeout"), note)
    return {name: value for name, value in timeouts.items() if value}
