"""The programs under test."""

from .base import Contender
from .litellm import LiteLlm, LiteLlmCache, LiteLlmRust
from .nginx import Nginx
from .vllm_router import VllmRouter
from .warmgate import Warmgate, WarmgateInMemory

CONTENDERS: tuple[Contender, ...] = (
    Nginx(),
    Warmgate(),
    WarmgateInMemory(),
    VllmRouter(),
    LiteLlm(),
    LiteLlmCache(),
    LiteLlmRust(),
)
