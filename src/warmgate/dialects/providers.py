"""What each provider's preset fills in."""

from types import MappingProxyType
from typing import NamedTuple

from warmgate.core.config.schema import Api

LOCAL = "local"


class Provider(NamedTuple):
    url: str | None = None
    apis: tuple[Api, ...] = ("chat", "embeddings")
    key_variables: tuple[str, ...] = ()
    url_variable: str | None = None
    # Names that need no `provider/` before them, and a cheap model to show in examples.
    bare_names: tuple[str, ...] = ()
    example: str | None = None
    bearer_key: bool = True
    closing_event_optional: bool = False
    keeps_files_for: Api | None = None  # so that calls on a file's id may go to it
    may_be_vllm: bool = False


GENERIC = Provider(may_be_vllm=True)

PROVIDERS = MappingProxyType(
    {
        "openai": Provider(
            "https://api.openai.com/v1",
            ("chat", "responses", "embeddings"),
            ("OPENAI_API_KEY",),
            url_variable="OPENAI_BASE_URL",
            bare_names=("gpt-*", "chatgpt-*", "o1*", "o3*", "o4*", "text-embedding-*"),
            example="gpt-6-luna",
            keeps_files_for="responses",
        ),
        "anthropic": Provider(
            "https://api.anthropic.com/v1",
            ("messages",),
            ("ANTHROPIC_API_KEY",),
            url_variable="ANTHROPIC_BASE_URL",
            bare_names=("claude-*",),
            example="claude-haiku-4-5",
            keeps_files_for="messages",
            bearer_key=False,
        ),
        "deepseek": Provider(
            "https://api.deepseek.com",
            ("chat",),
            ("DEEPSEEK_API_KEY",),
            bare_names=("deepseek-*",),
            example="deepseek-flash",
        ),
        "moonshot": Provider(
            "https://api.moonshot.ai/v1",
            ("chat",),
            ("MOONSHOT_API_KEY", "KIMI_API_KEY"),
            url_variable="MOONSHOT_BASE_URL",
            bare_names=("kimi-*", "moonshot-*"),
            example="kimi-k3",
        ),
        # Perplexity's Agent API has taken the place of Sonar's Chat route, with other names for its models.
        "perplexity-agent": Provider(
            "https://api.perplexity.ai/v1",
            ("responses",),
            ("PERPLEXITY_API_KEY", "PERPLEXITYAI_API_KEY"),
            example="perplexity/sonar",
        ),
        "perplexity": Provider(
            "https://api.perplexity.ai",
            ("chat",),
            ("PERPLEXITY_API_KEY", "PERPLEXITYAI_API_KEY"),
            bare_names=("sonar*",),
            example="sonar",
            closing_event_optional=True,
        ),
        "groq": Provider(
            "https://api.groq.com/openai/v1",
            ("chat", "responses"),
            ("GROQ_API_KEY",),
            bare_names=("llama-*",),
            example="openai/gpt-oss-120b",
        ),
        "mistral": Provider(
            "https://api.mistral.ai/v1",
            ("chat", "embeddings"),
            ("MISTRAL_API_KEY",),
            bare_names=("mistral-*", "ministral-*", "magistral-*", "codestral-*", "devstral-*", "pixtral-*"),
            example="mistral-small-latest",
        ),
        "openrouter": Provider(
            "https://openrouter.ai/api/v1",
            ("chat", "responses", "messages", "embeddings"),
            ("OPENROUTER_API_KEY",),
            example="openai/gpt-6-luna",
        ),
        "gemini": Provider(
            "https://generativelanguage.googleapis.com/v1beta/openai",
            ("chat", "embeddings"),
            ("GEMINI_API_KEY",),
            bare_names=("gemini-*",),
            example="gemini-flash-latest",
        ),
        "xai": Provider(
            "https://api.x.ai/v1",
            ("chat", "responses"),
            ("XAI_API_KEY",),
            bare_names=("grok-*",),
            example="grok-4.3",
        ),
        "qwen": Provider(
            "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
            ("chat", "embeddings"),
            ("DASHSCOPE_API_KEY",),
            url_variable="DASHSCOPE_BASE_URL",
            bare_names=("qwen-*",),
            example="qwen-plus",
        ),
        # These have no fixed address, so they are never found in the environment. The servers' own Responses
        # and Messages routes vary by version, and take less of what coding agents send than we translate.
        "azure": Provider(apis=("chat", "responses", "embeddings"), keeps_files_for="responses"),
        "vllm": Provider(may_be_vllm=True),
        "sglang": Provider(),
        "llama.cpp": Provider(),
        "ollama": Provider(
            "http://127.0.0.1:11434/v1",
            ("chat", "responses", "messages", "embeddings"),
            url_variable="OLLAMA_HOST",
        ),
        LOCAL: Provider("http://localhost/v1", ("chat",)),
    }
)

ALIASES = MappingProxyType({"kimi": "moonshot", "dashscope": "qwen"})
