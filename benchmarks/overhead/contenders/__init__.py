"""The programs under test."""

from .base import Contender
from .litellm import LiteLlm, LiteLlmCache, LiteLlmRust
from .nginx import Nginx
from .smg import Smg
from .vllm_router import VllmRouter
from .warmgate import (
    Warmgate,
    WarmgateBare,
    WarmgateForATeam,
    WarmgateInMemory,
    WarmgatePool,
    WarmgateTeamPool,
)

CONTENDERS: tuple[Contender, ...] = (
    Nginx(),
    Warmgate(),
    WarmgateInMemory(),
    WarmgateBare(),
    WarmgateForATeam(),
    WarmgatePool(),
    WarmgateTeamPool(),
    Smg(),
    VllmRouter(),
    LiteLlm(),
    LiteLlmCache(),
    LiteLlmRust(),
)
