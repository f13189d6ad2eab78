"""What a sentence-transformers folder says of its model. Nothing heavy is imported here."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec

from warmgate.core.errors import SetupError
from warmgate.engines.source import read_json

SAFETENSORS = "model.safetensors"
# By preference. Safetensors come first, so that a model gives the same vectors wherever it came from.
WEIGHT_FILES = (
    SAFETENSORS,
    *("model.onnx", "onnx/model.onnx", "model_quantized.onnx", "onnx/model_quantized.onnx"),
)
SETTINGS_FILES = (
    *("config.json", "tokenizer.json", "tokenizer_config.json"),
    *("modules.json", "sentence_bert_config.json", "*Pooling/config.json"),
)
# Attention costs the square of this.
MOST_TOKENS = 8192
# One token between those that open and close a text.
FEWEST_TOKENS = 3

_CONVERTIBLE = ("bert", "roberta", "xlm-roberta", "camembert")
# These families number their positions from just after the padding token's id.
_OFFSET_POSITIONS = ("roberta", "xlm-roberta", "camembert", "mpnet")
_Positive = Annotated[int, msgspec.Meta(gt=0)]
_Read = TypeVar("_Read")


class Positions(msgspec.Struct, frozen=True, kw_only=True):
    model_type: str = ""
    max_position_embeddings: _Positive = 512
    pad_token_id: Annotated[int, msgspec.Meta(ge=0)] | None = 1

    @property
    def first_position(self) -> int:
        return (self.pad_token_id or 0) + 1 if self.model_type in _OFFSET_POSITIONS else 0


class Architecture(Positions, frozen=True, kw_only=True):
    vocab_size: _Positive
    hidden_size: _Positive
    intermediate_size: _Positive
    num_hidden_layers: _Positive
    num_attention_heads: _Positive
    type_vocab_size: _Positive = 2
    layer_norm_eps: float = 1e-12
    hidden_act: Literal["gelu"] = "gelu"
    position_embedding_type: Literal["absolute"] = "absolute"
    is_decoder: bool = False


class _Module(msgspec.Struct):
    type: str
    path: str = ""


class _Sentences(msgspec.Struct):
    max_seq_length: _Positive | None = None
    do_lower_case: bool = False


class _Tokenizing(msgspec.Struct):
    model_max_length: Annotated[float, msgspec.Meta(ge=1)] | None = None


class Recipe(NamedTuple):
    weights: Path
    pooling: str
    max_tokens: int
    lower_case: bool


def missing_parts(folder: Path) -> list[str]:
    weights = weight_files(folder)
    poolings = [f"{module.path}/config.json" for module in _modules(folder) if _kind(module) == "Pooling"]
    # Without this list, safetensors may be any model. An ONNX export usually leaves it out.
    modules = ["modules.json"] if weights[:1] == [folder / SAFETENSORS] else []
    files = ["config.json", "tokenizer.json", *modules, *poolings]
    lacking = [name for name in files if not os.path.isfile(folder / name)]
    if weights:
        return lacking
    if (family := _family(folder)) and family not in _CONVERTIBLE:
        return [*lacking, f"model.onnx, which a `{family}` model needs (only BERT and RoBERTa are converted)"]
    return [*lacking, f"{SAFETENSORS} or model.onnx"]


def read_recipe(folder: Path) -> Recipe:
    if lacking := missing_parts(folder):
        raise SetupError(f"{folder} is not an embedding model: it has no {', no '.join(lacking)}.")
    positions = read_positions(folder)
    sentences = _read(folder / "sentence_bert_config.json", _Sentences)
    stated = sentences.max_seq_length or _read(folder / "tokenizer_config.json", _Tokenizing).model_max_length
    room = positions.max_position_embeddings - positions.first_position
    max_tokens = int(min(stated or room, room, MOST_TOKENS))
    if max_tokens < FEWEST_TOKENS:
        raise SetupError(f"The settings in {folder} leave room for only {max_tokens} tokens.")
    return Recipe(weight_files(folder)[0], _pooling(folder), max_tokens, sentences.do_lower_case)


def read_positions(folder: Path) -> Positions:
    return _read(folder / "config.json", Positions)


def read_architecture(folder: Path) -> Architecture:
    path = folder / "config.json"
    architecture = _read(path, Architecture)
    if architecture.is_decoder:
        raise SetupError(f"{path} describes a decoder, which is not supported.")
    if architecture.hidden_size % architecture.num_attention_heads:
        raise SetupError(f"In {path}, `hidden_size` is not a multiple of `num_attention_heads`.")
    return architecture


def weight_files(folder: Path) -> list[Path]:
    usable = [name for name in WEIGHT_FILES if name != SAFETENSORS or _family(folder) in _CONVERTIBLE]
    return [folder / name for name in usable if os.path.isfile(folder / name)]


def _family(folder: Path) -> str:
    return read_positions(folder).model_type


def _pooling(folder: Path) -> str:
    pooling = "mean"
    for module in _modules(folder):
        if _kind(module) == "Pooling":
            pooling = _pooling_in(folder / module.path / "config.json")
        elif _kind(module) not in ("Transformer", "Normalize"):
            raise SetupError(f"{folder} has a {_kind(module)} module, which is not supported.")
    return pooling


def _pooling_in(path: Path) -> str:
    settings = _read(path, dict[str, Any])
    # Older folders have a switch for each mode, and newer ones name it.
    switches = [name for name, on in settings.items() if name.startswith("pooling_mode_") and on]
    mode = str(settings.get("pooling_mode") or " and ".join(switches) or "mean")
    mode = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}.get(mode, mode)
    if mode not in ("mean", "cls"):
        raise SetupError(f"{path} asks for {mode}. Only mean and CLS pooling are supported.")
    return mode


def _modules(folder: Path) -> list[_Module]:
    return _read(folder / "modules.json", list[_Module], absent=())


def _kind(module: _Module) -> str:
    return module.type.rpartition(".")[2]


def _read(path: Path, kind: type[_Read], absent: object = None) -> _Read:
    try:
        return msgspec.convert(read_json(path, {} if absent is None else absent), kind)
    except msgspec.ValidationError as error:
        raise SetupError(f"{path} is not supported: {error}") from error
