"""Where LiteLLM finds each provider's address and key when a deployment gives none."""

from types import MappingProxyType
from typing import NamedTuple


class Service(NamedTuple):
    preset: str | None = None
    url: str | None = None
    # The usual variable, where it is not the preset's.
    key_variable: str | None = None
    # These count, in this order, only if LiteLLM's file sets them. The last resort is NAME_API_BASE or _KEY.
    url_variables: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ()


_PRESETS = ("deepseek", "moonshot", "groq", "openrouter", "xai")
_OLLAMA = Service("ollama", url_variables=("OLLAMA_API_BASE",), key_variables=("OLLAMA_API_KEY",))
# By LiteLLM's name for each.
SERVICES = MappingProxyType(
    {name: Service(name) for name in _PRESETS}
    | {
        "openai": Service("openai", url_variables=("OPENAI_BASE_URL",)),
        "anthropic": Service("anthropic", url_variables=("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL")),
        "gemini": Service("gemini", key_variables=("GOOGLE_API_KEY",)),
        "mistral": Service(
            "mistral", url_variables=("MISTRAL_AZURE_API_BASE",), key_variables=("MISTRAL_AZURE_API_KEY",)
        ),
        "perplexity": Service("perplexity", None, "PERPLEXITYAI_API_KEY", (), ("PERPLEXITYAI_API_KEY",)),
        "dashscope": Service("qwen", "https://dashscope.aliyuncs.com/compatible-mode/v1"),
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
        "fireworks_ai": Service(
            url="https://api.fireworks.ai/inference/v1",
            key_variable="FIREWORKS_AI_API_KEY",
            url_variables=("FIREWORKS_API_BASE",),
            key_variables=("FIREWORKS_API_KEY", "FIREWORKS_AI_API_KEY", "FIREWORKSAI_API_KEY"),
        ),
        "nvidia_nim": Service(None, "https://integrate.api.nvidia.com/v1", "NVIDIA_NIM_API_KEY"),
        "sambanova": Service(None, "https://api.sambanova.ai/v1", "SAMBANOVA_API_KEY"),
        "together_ai": Service(
            None, "https://api.together.ai/v1", "TOGETHERAI_API_KEY", key_variables=("TOGETHER_API_KEY",)
        ),
        "volcengine": Service(None, "https://ark.cn-beijing.volces.com/api/v3", "VOLCENGINE_API_KEY"),
        "zai": Service(None, "https://api.z.ai/api/paas/v4", "ZAI_API_KEY"),
    }
)


def fireworks_name(model: str) -> str:
    """The full name for which LiteLLM takes a short one."""
    if model.startswith(("accounts/", "FW-")) or "#" in model:
        return model
    if model.startswith(("models/", "routers/")):
        return f"accounts/fireworks/{model}"
    is_router = model.endswith("-fast") or model.partition("/")[0] in ("firerouter", "auto", "auto-instant")
    return f"accounts/fireworks/{'routers' if is_router else 'models'}/{model}"
